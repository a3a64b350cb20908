"""Reading a topic of the state file in order."""

import time
from collections.abc import Callable, Mapping
from pathlib import Path
from sqlite3 import Connection

from stream_nb.errors import OffsetGone
from stream_nb.records import Record
from stream_nb.transport.batching import BATCH_BYTES, Backlog, missing_partition, next_offsets
from stream_nb.transport.sqlite import log
from stream_nb.transport.sqlite.database import Database


class Cursor:
    """How far one topic's partitions are loaded into a backlog."""

    def __init__(self, topic: str, starts: Mapping[int, int], backlog: Backlog) -> None:
        self.topic = topic
        self.loaded = dict(starts)
        self.ends = dict(starts)
        self._backlog = backlog

    def load(self, sql: Connection, wanted: int, on_gone: Callable[[log.Extent], None]) -> None:
        """Top up the backlog to `wanted` records, from each partition in turn."""
        places = log.extents(sql, self.topic)
        waiting = self._backlog.waiting(self.topic)
        wanted -= len(waiting)
        room = BATCH_BYTES - sum(len(r.value or b"") for r in waiting) if wanted > 0 else 0
        for number in list(self.loaded):
            if not 0 <= number < len(places):
                raise missing_partition(self.topic, number)
            place = places[number]
            self.ends[number] = place.next
            if not place.start <= self.loaded[number] <= place.next:
                on_gone(place)
            runs = log.read(sql, place, self.loaded[number])
            while wanted > 0 and room > 0 and (run := next(runs, None)):
                records, size = run
                self._backlog.add(self.topic, records)
                wanted, room = wanted - len(records), room - size
                self.loaded[number] = self.loaded.pop(number) + len(records)  # to the back

    def lag(self) -> int:
        unloaded = sum(self.ends[number] - offset for number, offset in self.loaded.items())
        return max(0, unloaded) + len(self._backlog.waiting(self.topic))


class SqliteReader:
    def __init__(self, path: Path, topic: str, starts: Mapping[int, int]) -> None:
        self._database = Database(path)
        self._backlog = Backlog()
        self._cursor = Cursor(topic, starts, self._backlog)
        self._positions = dict(starts)

    def poll(self, max_records: int, timeout: float) -> list[Record]:
        deadline = time.monotonic() + timeout
        while True:
            with self._database.reading() as sql:
                self._cursor.load(sql, max_records, self._gone)
            batch = self._backlog.take(max_records)
            if batch or not self._database.wait_for_change(deadline):
                break
        self._positions |= {number: end for (_, number), end in next_offsets(batch).items()}
        return batch

    def position(self, partition: int) -> int:
        return self._positions[partition]

    def lag(self) -> int:
        return self._cursor.lag()

    def close(self) -> None:
        self._database.close()

    def _gone(self, place: log.Extent) -> None:
        raise OffsetGone(
            f"offset {self._cursor.loaded[place.number]} is not in {place.topic}/{place.number}"
        )
