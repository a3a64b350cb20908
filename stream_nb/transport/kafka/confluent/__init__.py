"""The adapter for confluent-kafka, an optional extra."""
