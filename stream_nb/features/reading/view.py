"""What a reader sees of a mail."""

from enum import IntFlag, auto
from typing import NamedTuple

TEXT_BYTES = 4096


class Signal(IntFlag):
    """Things noticed while reading. Stored features name them, so names never change."""

    HTML = auto()
    HTML_ONLY = auto()
    """HTML with no plain-text alternative."""
    NO_TEXT = auto()
    ENCRYPTED = auto()
    BASE64_TEXT = auto()
    ATTACHED_MAIL = auto()
    BROKEN_MIME = auto()
    WRONG_CHARSET = auto()
    """8-bit text whose character set is undeclared, unknown or not the declared one."""
    HIDDEN_TEXT = auto()
    """Text that is not displayed, has no room, is tiny, or has its background's colour."""
    MUCH_HIDDEN_TEXT = auto()
    """More of it than a preview line needs."""
    SPLIT_WORD = auto()
    """A comment or a tag inside a word."""
    ESCAPED_LETTER = auto()
    """An ASCII letter written as a character reference."""
    INVISIBLE_CHARACTER = auto()
    """A zero-width character inside a Latin, Greek or Cyrillic word."""
    STYLED_LETTER = auto()
    """Full-width, mathematical, circled or small capital letters."""
    LOOK_ALIKE = auto()
    """A letter of another script that passes for a Latin one."""
    REPETITION = auto()


class MailView(NamedTuple):
    """The byte fields are UTF-8. Headers and text are folded, but ASCII keeps its case."""

    headers: bytes
    """One `name:value` line a header, in order, unfolded and decoded. Names are lower case."""
    text: bytes
    links: bytes
    """The targets of HTML links and forms, one a line. URLs in the text stay there."""
    images: bytes
    """The sources of HTML images, one a line."""
    attachments: bytes
    """One `type/subtype .extension` line for each part that is not shown as text."""
    markup: bytes
    """One `tag attribute attribute...` line for each distinct shape of HTML start tag."""
    signals: int
    """`Signal` bits, in a plain integer because flag arithmetic is slow."""
