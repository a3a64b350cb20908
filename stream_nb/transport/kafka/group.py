"""Membership of the consumer group, apart from reading."""

import threading
import time
from collections.abc import Sequence

from stream_nb.errors import Unavailable
from stream_nb.transport.kafka.background import Background
from stream_nb.transport.kafka.client import Lease, Seat
from stream_nb.transport.kafka.cluster import Cluster

_LOOK_SECONDS = 5.0
_HANDOVER_SECONDS = 3.0
_OUTAGE_SECONDS = 30.0
_ABSENT_SECONDS = 60.0


class Group(Background):
    """Answers rebalances at once, whatever the member is doing. `changed` guards the fields."""

    def __init__(
        self, cluster: Cluster, name: str, topics: Sequence[str], changed: threading.Condition
    ) -> None:
        super().__init__("kafka-group", changed)
        self.lease: Lease | None = None
        self.batch_is_open = False
        self.polled_at = time.monotonic()
        self._cluster, self._name, self._topics = cluster, name, topics
        self._seat: Seat | None = None
        self._looked_at = self._answered_at = time.monotonic()

    def _step(self) -> None:
        if time.monotonic() - self.polled_at > _ABSENT_SECONDS:
            # Left unserved, the client gives up the seat of a member that is stuck.
            self._stopping.wait(0.2)
            return
        client = self._cluster.client
        self._seat = self._seat or client.seat(self._name, self._topics, self._on_lease)
        self._seat.serve()
        if time.monotonic() - self._looked_at > _LOOK_SECONDS:
            self._look()

    def _look(self) -> None:
        """A client waits out an outage in silence, even when the brokers have moved for good."""
        try:
            self._cluster.describe(self._topics)
            self._answered_at = time.monotonic()
        except Unavailable as error:
            if time.monotonic() - self._answered_at > _OUTAGE_SECONDS:
                raise
            self._report(error)
        finally:
            self._looked_at = time.monotonic()

    def _on_lease(self, lease: Lease | None) -> None:
        with self._changed:
            self.lease = lease
            self._changed.notify_all()
            if lease is None:
                # Only to save work: a commit that comes later is refused by the broker.
                self._changed.wait_for(lambda: not self.batch_is_open, _HANDOVER_SECONDS)

    def _release(self) -> None:
        seat, self._seat = self._seat, None
        if seat:
            seat.close()
        self._on_lease(None)
