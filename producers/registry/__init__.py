"""Avro, Protobuf and JSON Schema values in the wire format of a Schema Registry, as the user's JSON."""
