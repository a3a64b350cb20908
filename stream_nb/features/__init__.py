"""Mail, text and rows to feature batches. Knows no model."""
