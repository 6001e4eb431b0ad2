"""Stream learners and their evaluation: arrays in, arrays out, and no Kafka."""
