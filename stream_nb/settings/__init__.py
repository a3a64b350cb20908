"""Typed settings, from a TOML file, `STREAM_NB_*` variables and flags. The later wins."""

from stream_nb.settings.loading import load_settings
from stream_nb.settings.schema import Settings

__all__ = ["Settings", "load_settings"]
