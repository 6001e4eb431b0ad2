"""Watches a stream from outside: `reader` and `lag` ask Kafka, `board` keeps the picture, the rest show it."""
