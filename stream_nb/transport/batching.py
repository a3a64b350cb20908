"""What both transports decide alike: where a record goes, and what makes up a batch."""

import random
import zlib
from collections import defaultdict, deque
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import NamedTuple, TypeAlias

from stream_nb.errors import TransportError
from stream_nb.records import MAX_RECORD_BYTES, Outgoing, Position, Record

Partition: TypeAlias = tuple[str, int]

BATCH_BYTES = 16 * 2**20
"""A batch ends with the record that takes it past this."""
WIRE_BYTES = MAX_RECORD_BYTES + 2**20
"""The largest record with its key, headers and framing."""
RUN_BYTES = 256 * 2**10


class Run(NamedTuple):
    """Records that are stored together in one partition."""

    topic: str
    partition: int
    records: list[Outgoing]
    indexes: list[int]
    """Where each stood in the write."""


def size_of(record: Record | Outgoing) -> int:
    size = len(record.value or b"") + len(record.key or b"")
    for name, value in record.headers:
        size += len(name) + len(value or b"")
    return size


def missing_topic(topic: str) -> TransportError:
    return TransportError(f"topic {topic} does not exist; `stream-nb topics create` makes it")


def missing_partition(topic: str, partition: int) -> TransportError:
    return TransportError(f"topic {topic} has no partition {partition}")


def too_large(topic: str) -> TransportError:
    return TransportError(f"a record is larger than max.message.bytes of topic {topic}")


class Partitioner:
    """Equal keys share a partition. Other records move on with each write and each full run."""

    def __init__(self, partition_count: Callable[[str], int]) -> None:
        self._partition_count = partition_count
        self._turns: dict[str, int] = defaultdict(lambda: random.getrandbits(16))

    def split(self, records: Sequence[Outgoing]) -> list[Run]:
        """Runs of at most `RUN_BYTES` or of one record, in order within each partition."""
        counts = {topic: self._partition_count(topic) for topic in {r.topic for r in records}}
        for topic in counts:
            self._turns[topic] += 1
        runs: list[Run] = []
        filling: dict[Partition, Run] = {}
        room: dict[Partition, int] = {}
        for index, record in enumerate(records):
            topic, _, key, _, partition = record
            spread = partition is None and key is None
            if partition is None:
                partition = (self._turns[topic] if key is None else zlib.crc32(key)) % counts[topic]
            place = topic, partition
            size = size_of(record) + 32  # framing
            if size > room.get(place, 0):
                if not 0 <= partition < counts[topic]:
                    raise missing_partition(topic, partition)
                if size > WIRE_BYTES:
                    raise too_large(topic)
                runs.append(Run(topic, partition, [], []))
                filling[place], room[place] = runs[-1], RUN_BYTES
            run = filling[place]
            run.records.append(record)
            run.indexes.append(index)
            room[place] -= size
            if spread and room[place] < size:
                self._turns[topic] += 1
        return runs


def positions(runs: Sequence[Run], offsets: Iterable[Iterable[int]]) -> list[Position]:
    """Where the records went, in the order of the write."""
    placed = {
        index: Position(run.topic, run.partition, offset)
        for run, run_offsets in zip(runs, offsets, strict=True)
        for index, offset in zip(run.indexes, run_offsets, strict=True)
    }
    return [placed[index] for index in range(len(placed))]


class Backlog:
    """Records that are read but not yet handed out. Topics share each batch equally."""

    def __init__(self) -> None:
        self._queues: dict[str, deque[Record]] = {}

    def add(self, topic: str, records: Iterable[Record]) -> None:
        self._queues.setdefault(topic, deque()).extend(records)

    def waiting(self, topic: str) -> Sequence[Record]:
        return self._queues.get(topic, ())

    def drop(self, partitions: Collection[Partition]) -> None:
        for topic, queue in self._queues.items():
            self._queues[topic] = deque(r for r in queue if (topic, r.partition) not in partitions)

    def take(self, max_records: int, paused: Collection[str] = ()) -> list[Record]:
        # The shortest queue goes first, so that the others get what it leaves of its share.
        ready = [topic for topic, queue in self._queues.items() if queue and topic not in paused]
        if max_records < len(ready):
            ready = ready[:max_records]
        ready.sort(key=lambda topic: len(self._queues[topic]))
        batch: list[Record] = []
        for served, topic in enumerate(ready):
            queue = self._queues[topic] = self._queues.pop(topic)  # to the back of the line
            room = BATCH_BYTES // len(ready)
            for _ in range(min(len(queue), (max_records - len(batch)) // (len(ready) - served))):
                record = queue.popleft()
                batch.append(record)
                room -= len(record.value or b"")
                if room <= 0:
                    break
        return batch


def next_offsets(batch: Iterable[Record]) -> dict[Partition, int]:
    return {(record.topic, record.partition): record.offset + 1 for record in batch}
