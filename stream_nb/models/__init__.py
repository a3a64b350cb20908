"""Counts to scores. Knows no mail and no Kafka."""
