"""Settings of the front ends that mail servers call. Each is off until it has an address."""

from stream_nb.settings.section import Section


class SpamdSettings(Section, frozen=True):
    listen: str | None = None


class MilterSettings(Section, frozen=True):
    listen: str | None = None
