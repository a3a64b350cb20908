"""Kafka. The logic is written once, above a thin adapter for each client."""
