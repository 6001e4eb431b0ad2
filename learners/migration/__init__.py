"""What release 0.1.0 stored, as today's arrays: models, snapshots and scored records."""
