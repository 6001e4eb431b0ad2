"""What runs stages on Kafka: topics, transactions, snapshots, the Faust worker and a local broker."""
