"""The adapter for kafka-python, the pure-Python client.

It reaches into the client where the public calls can wait for ever, hide a cause, or cost more
than classifying does. Hence the pin to one minor version.
"""
