"""What a reader sees of an HTML part, in time that is linear in its size.

Kernels pass one table of nodes along: tokenizer, tree, sheets, declarations, cascade, rendering.
"""

from stream_nb.features.reading.html.page import Page, read_html

__all__ = ["Page", "read_html"]
