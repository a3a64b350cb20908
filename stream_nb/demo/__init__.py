"""Generated mail, and a real worker on a temporary state to stream it through."""
