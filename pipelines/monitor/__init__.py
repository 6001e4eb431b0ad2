"""Watches a stream: `reader` and `lag` ask Kafka, `board` keeps the picture, and the rest show it."""
