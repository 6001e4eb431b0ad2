"""The stages, their runtime on Kafka, the monitor, experiments and the command line."""
