"""What the front ends share: a thread with an event loop, its limits, and the way to the worker."""

from stream_nb.serving.connection import Connection, Refusal
from stream_nb.serving.gateway import Answer, Gateway
from stream_nb.serving.listener import FrontEnd, Limits, Listener
from stream_nb.serving.server import serve

__all__ = ["Answer", "Connection", "FrontEnd", "Gateway", "Limits", "Listener", "Refusal", "serve"]
