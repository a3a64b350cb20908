"""The embedded default: topics, offsets and transactions in one SQLite file."""
