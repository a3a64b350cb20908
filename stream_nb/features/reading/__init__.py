"""Raw mail to what a reader would see."""

from stream_nb.features.reading.reader import read_mail, read_text
from stream_nb.features.reading.view import MailView, Signal

__all__ = ["MailView", "Signal", "read_mail", "read_text"]
