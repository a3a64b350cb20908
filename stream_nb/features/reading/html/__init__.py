"""What a reader sees of HTML. turbohtml parses it and matches selectors; here is what hides text.

The kernels call helpers in other files, so delete `__pycache__` after editing one.
"""

from stream_nb.features.reading.html.page import HtmlReader

__all__ = ["HtmlReader"]
