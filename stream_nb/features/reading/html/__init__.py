"""What a reader sees of HTML. Lexbor parses it and matches selectors; here is what hides text."""

from stream_nb.features.reading.html.page import HtmlReader

__all__ = ["HtmlReader"]
