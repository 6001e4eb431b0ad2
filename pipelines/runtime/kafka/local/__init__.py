"""A local Apache Kafka, and the child processes that run it."""
