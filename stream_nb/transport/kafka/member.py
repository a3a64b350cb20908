"""A member of a Kafka consumer group, which turns input into output exactly once.

1. `Group` gets a lease: partitions, and proof of the generation that they belong to.
2. The producer is opened, which settles any transaction that this member left in doubt.
3. A `Feed` per topic waits until no transaction can move the group's offsets, and reads from them.
4. `commit` sends outputs, offsets and the lease's proof in one transaction. The broker refuses it
   if there has been a rebalance since.
5. Any failure drops all that was read ahead, and goes back to 2.
"""

import threading
import time
from collections.abc import Mapping, Sequence

from stream_nb.records import Outgoing, Record
from stream_nb.transport.base import Gap
from stream_nb.transport.batching import Partition, take_fairly, uncommitted_batch
from stream_nb.transport.kafka.client import CLOSE_SECONDS, Client, Commit, Lease
from stream_nb.transport.kafka.cluster import Cluster
from stream_nb.transport.kafka.feed import Feed
from stream_nb.transport.kafka.group import Group
from stream_nb.transport.kafka.writer import KafkaWriter


class KafkaMember:
    def __init__(
        self, client: Client, group: str, topic_ids: Mapping[str, str], transaction_timeout: float
    ) -> None:
        self._cluster = Cluster(client)
        self._name = group
        self._topic_ids = dict(topic_ids)
        self._writer = KafkaWriter(self._cluster, group, transaction_timeout)
        self._changed = threading.Condition()
        self._group = Group(self._cluster, group, list(topic_ids), self._changed)
        self._lease: Lease | None = None
        self._generation = 0
        self._feeds: list[Feed] = []
        self._threads = [self._group.thread]
        self._offsets: dict[Partition, Commit] = {}
        self._paused: set[str] = set()
        self._gaps: list[Gap] = []
        self._gap_ends: dict[tuple[str, int], int] = {}
        self._group.thread.start()

    def poll(
        self, max_records: int, timeout: float, limits: Mapping[str, int] | None = None
    ) -> list[Record]:
        if self._offsets:
            raise uncommitted_batch()
        self._group.polled_at = time.monotonic()
        deadline = time.monotonic() + timeout
        while True:
            self._follow_lease()
            with self._changed:
                for task in (self._group, *self._feeds):
                    task.raise_error()
                if self._lease is not self._group.lease:
                    continue
                if batch := self._take(max_records, limits):
                    return batch
                if not self._offsets:
                    if (left := deadline - time.monotonic()) <= 0:
                        return []
                    self._changed.wait(left)
                    continue
            self.commit([])  # Only markers, aborted records or a gap were passed.

    def commit(self, outputs: Sequence[Outgoing]) -> None:
        offsets, self._offsets = self._offsets, {}
        try:
            if offsets and self._lease:
                self._writer.commit(outputs, offsets, self._lease.proof)
            else:
                self._writer.write(outputs)
        except BaseException:
            self._stop_feeds()
            raise
        finally:
            self._close_batch()

    def set_paused(self, topic: str, paused: bool) -> None:
        (self._paused.add if paused else self._paused.discard)(topic)

    def assignment(self) -> Mapping[Partition, int]:
        return dict.fromkeys(self._lease.partitions if self._lease else (), self._generation)

    def topic_id(self, topic: str) -> str:
        return self._topic_ids[topic]

    def lag(self) -> Mapping[str, int]:
        return dict.fromkeys(self._topic_ids, 0) | {feed.topic: feed.lag() for feed in self._feeds}

    def take_gaps(self) -> list[Gap]:
        with self._changed:
            gaps, self._gaps = self._gaps, []
        return gaps

    def close(self) -> None:
        self._close_batch()
        self._stop_feeds()
        self._group.stop()
        self._writer.close()
        deadline = time.monotonic() + 2 * CLOSE_SECONDS
        for thread in self._threads:
            thread.join(max(0, deadline - time.monotonic()))
        self._cluster.close()

    def _follow_lease(self) -> None:
        if (lease := self._group.lease) is not self._lease:
            self._stop_feeds()
            self._lease = lease
            self._generation += 1
        if self._feeds or not (lease and lease.partitions):
            return
        self._writer.open()
        for topic in self._topic_ids:
            if numbers := sorted(number for name, number in lease.partitions if name == topic):
                feed = Feed(self._cluster, self._name, topic, numbers, self._changed, self._on_gap)
                self._feeds.append(feed)
                feed.thread.start()
        self._threads = [thread for thread in self._threads if thread.is_alive()]
        self._threads += [feed.thread for feed in self._feeds]

    def _take(self, max_records: int, limits: Mapping[str, int] | None) -> list[Record]:
        feeds = [feed for feed in self._feeds if feed.topic not in self._paused]
        batch = take_fairly([feed.backlog for feed in feeds], max_records, limits)
        for feed in feeds:
            feed.wanted = max_records
            if offsets := feed.offsets_after(batch):
                self._offsets |= offsets
                self._topic_ids[feed.topic] = feed.topic_id
        if self._offsets:
            self._group.batch_is_open = True
            self._changed.notify_all()
        return batch

    def _close_batch(self) -> None:
        with self._changed:
            self._group.batch_is_open = False
            self._changed.notify_all()

    def _stop_feeds(self) -> None:
        feeds, self._feeds = self._feeds, []
        for feed in feeds:
            feed.stop()

    def _on_gap(self, topic_id: str, gap: Gap) -> None:
        """A feed that starts again finds the same gap again."""
        start = max(gap.start, self._gap_ends.get((topic_id, gap.partition), 0))
        if start < gap.end:
            self._gaps.append(gap._replace(start=start))
            self._gap_ends[topic_id, gap.partition] = gap.end
