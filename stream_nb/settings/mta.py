"""Settings of the front ends that mail servers call. Each is off until it has an address."""

from ipaddress import ip_network
from typing import Literal

from stream_nb.settings.section import Probability, Section, parse_address


class MailServerSettings(Section, frozen=True):
    listen: str | None = None
    spam_classes: tuple[str, ...] = ("spam", "junk", "phishing", "phish", "scam", "malware")
    """The verdicts that flag a mail, in any letter case."""

    def __post_init__(self) -> None:
        if self.listen and not self.listen.startswith("unix:"):
            parse_address(self.listen)


class SpamdSettings(MailServerSettings, frozen=True):
    allow_tell: tuple[str, ...] = ()
    """Addresses and networks that may teach. With none, only a loopback listener takes TELL."""
    shared_users: tuple[str, ...] = (
        *("nobody", "root", "mail", "vmail", "Debian-exim", "exim", "postfix"),
        *("spamd", "debian-spamd", "spamass-milter", "amavis"),
    )
    """Clients must send a user. These are service accounts, and mean no tenant."""
    evidence: Literal["auto", "always", "never"] = "auto"

    def __post_init__(self) -> None:
        super().__post_init__()
        for network in self.allow_tell:
            try:
                ip_network(network, strict=False)
            except ValueError:
                raise ValueError(f"allow_tell: {network!r} is no IP address or network") from None


class MilterSettings(MailServerSettings, frozen=True):
    reject_above: Probability | None = None
    quarantine_above: Probability | None = None
