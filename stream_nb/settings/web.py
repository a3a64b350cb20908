"""Settings of the HTTP server."""

from stream_nb.settings.section import Section, parse_address


class HttpSettings(Section, frozen=True):
    listen: str = "127.0.0.1:8380"

    def __post_init__(self) -> None:
        parse_address(self.listen)
