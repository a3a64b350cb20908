"""Questions to the cluster, asked again through a change of leader."""

import threading
import time
from collections.abc import Callable, Sequence
from typing import TypeVar

from stream_nb.errors import TransportError, Unavailable
from stream_nb.transport.base import Bounds, TopicInfo
from stream_nb.transport.batching import missing_topic
from stream_nb.transport.kafka.client import REQUEST_SECONDS, Admin, Client, Edge

T = TypeVar("T")


class Cluster:
    """One admin client, made on first use. Threads take turns."""

    def __init__(self, client: Client) -> None:
        self.client = client
        self._admin: Admin | None = None
        self._turn = threading.Lock()

    def ask(self, question: Callable[[Admin], T]) -> T:
        """The question must be safe to repeat."""
        deadline = time.monotonic() + REQUEST_SECONDS - 1
        if not self._turn.acquire(timeout=3 * REQUEST_SECONDS):
            raise Unavailable("Kafka does not answer")
        try:
            while True:
                try:
                    self._admin = self._admin or self.client.admin()
                    return question(self._admin)
                except TransportError as error:
                    self._discard()
                    if not isinstance(error, Unavailable) or time.monotonic() > deadline:
                        raise
                time.sleep(0.1)
        finally:
            self._turn.release()

    def describe(self, topics: Sequence[str]) -> dict[str, TopicInfo]:
        names = list(dict.fromkeys(topics))
        return self.ask(lambda admin: admin.describe(names)) if names else {}

    def require(self, topic: str) -> TopicInfo:
        # A broker hears of a new topic a moment after its creator does.
        for pause in (0, 0.1, 0.4):
            time.sleep(pause)
            if info := self.describe([topic]).get(topic):
                return info
        raise missing_topic(topic)

    def offsets(self, topic: str, partitions: Sequence[int], edge: Edge) -> dict[int, int]:
        return self.ask(lambda admin: admin.offsets(topic, partitions, edge)) if partitions else {}

    def bounds(self, topic: str, partition: int) -> Bounds:
        return Bounds(*(self.offsets(topic, [partition], edge)[partition] for edge in Edge))

    def close(self) -> None:
        with self._turn:
            self._discard()

    def _discard(self) -> None:
        admin, self._admin = self._admin, None
        if admin:
            admin.close()
