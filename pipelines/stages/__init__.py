"""Stages: synchronous objects for one partition, records in and records out, with no Kafka in them."""
