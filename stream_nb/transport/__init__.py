"""Topics, offsets and transactions, on Kafka or in one SQLite file."""
