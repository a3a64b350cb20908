"""The worker, and the operations that commands run against its topics."""
