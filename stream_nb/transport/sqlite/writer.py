"""Writing to the state file."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from sqlite3 import Connection

from stream_nb.errors import Unavailable
from stream_nb.records import Outgoing, Position
from stream_nb.transport.batching import Partitioner, positions
from stream_nb.transport.sqlite import log
from stream_nb.transport.sqlite.database import Database

EXPIRY_SECONDS = 1.0


class SqliteWriter:
    """Whoever writes also applies retention, so the file needs no background thread."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._partitioner = Partitioner(self._partition_count)
        self._expired_at = -EXPIRY_SECONDS

    def write(self, records: Sequence[Outgoing]) -> list[Position]:
        return self.write_with(records, None) if records else []

    def write_with(
        self, records: Sequence[Outgoing], save_offsets: Callable[[Connection], None] | None
    ) -> list[Position]:
        self.expire(EXPIRY_SECONDS)
        runs = self._partitioner.split(records)
        with self._database.writing() as sql:
            if save_offsets:
                save_offsets(sql)
            offsets = log.append(sql, runs, by_member=save_offsets is not None)
        return [] if save_offsets else positions(runs, offsets)

    def expire(self, interval: float) -> None:
        """Apply retention, unless that was done within the interval."""
        if time.monotonic() - self._expired_at < interval:
            return
        self._expired_at = time.monotonic()
        with self._database.reading() as sql:
            if not log.expired(sql):
                return
        with suppress(Unavailable), self._database.writing() as sql:
            for place, start in log.expired(sql):
                log.trim(sql, place, start)

    def close(self) -> None:
        self._database.close()

    def _partition_count(self, topic: str) -> int:
        with self._database.reading() as sql:
            return len(log.extents(sql, topic))
