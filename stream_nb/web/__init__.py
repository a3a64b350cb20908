"""The HTTP front end: probes, the API and the console."""

from stream_nb.web.site import front_end

__all__ = ["front_end"]
