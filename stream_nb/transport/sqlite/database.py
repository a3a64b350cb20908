"""The state file: its format, its connections, and its errors in plain words."""

import errno
import shutil
import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from stream_nb.errors import TransportError, Unavailable

FILE_NAME = "topics.sqlite"
FORMAT = 1
APPLICATION_ID = int.from_bytes(b"stNB")
BUSY_SECONDS = 20
PAGE_BYTES = 16 * 2**10
WAL_BYTES = 32 * 2**20
SPARE_BYTES = 32 * 2**20
"""Free space that stays in the file for the next writes."""

_SCHEMA = """
CREATE TABLE topics (name TEXT PRIMARY KEY, id TEXT NOT NULL, config TEXT NOT NULL);
CREATE TABLE partitions (
    id INTEGER PRIMARY KEY,
    topic TEXT NOT NULL REFERENCES topics,
    number INTEGER NOT NULL,
    start INTEGER NOT NULL DEFAULT 0,
    next INTEGER NOT NULL DEFAULT 0,
    bytes INTEGER NOT NULL DEFAULT 0,
    is_output INTEGER NOT NULL DEFAULT 0,
    UNIQUE (topic, number)
);
CREATE TABLE runs (
    partition INTEGER NOT NULL REFERENCES partitions,
    next INTEGER NOT NULL,
    written_ms INTEGER NOT NULL,
    records BLOB NOT NULL,
    UNIQUE (partition, next)
);
CREATE TABLE offsets (
    partition INTEGER NOT NULL REFERENCES partitions,
    group_name TEXT NOT NULL,
    next INTEGER,
    seen_ms INTEGER NOT NULL,
    PRIMARY KEY (partition, group_name)
) WITHOUT ROWID
"""

# Wakes this process's readers at once. Those of other processes notice at their next look.
_committed = threading.Condition()
_FIRST_PAUSE = 0.002
_LONGEST_PAUSE = 0.05


@contextmanager
def explained(path: Path) -> Iterator[None]:
    """Turn what SQLite or the system refuses into one line about the file."""
    full = Unavailable(f"the disk that holds {path} is full")
    try:
        yield
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise full from None
        cause = "it is not a folder" if error.errno == errno.EEXIST else error.strerror
        raise TransportError(f"cannot use the state folder {path.parent}: {cause}") from None
    except sqlite3.DatabaseError as error:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        if code in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_PROTOCOL):
            raise Unavailable(f"another process keeps {path} locked") from None
        if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
            raise TransportError(f"{path} is damaged or is not a state file: {error}") from None
        if code == sqlite3.SQLITE_FULL or _is_full(path.parent):
            raise full from None
        kind = Unavailable if code == sqlite3.SQLITE_IOERR else TransportError
        raise kind(f"cannot use {path}: {error}") from None


def _is_full(folder: Path) -> bool:
    return folder.is_dir() and shutil.disk_usage(folder).free < 2**20


def create_private(path: Path) -> None:
    """Make an empty file for its owner alone, unless it exists.

    An existing file is never opened here: closing it would drop this process's locks on it.
    """
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with suppress(FileExistsError):
        path.touch(mode=0o600, exist_ok=False)


def connect(path: Path, timeout: float) -> sqlite3.Connection:
    uri = f"{path.absolute().as_uri()}?mode=rw"
    return sqlite3.connect(
        uri, timeout=timeout, isolation_level=None, check_same_thread=False, uri=True
    )


class Database:
    """One connection, opened on first use. Threads take turns."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._connection: sqlite3.Connection | None = None
        self._turn = threading.RLock()
        self._version = 0
        self._pause = _FIRST_PAUSE

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        with self._transaction("BEGIN") as sql:
            yield sql

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        """All or nothing, and on the disk when the block ends."""
        with self._transaction("BEGIN IMMEDIATE") as sql:
            yield sql
        with _committed:
            _committed.notify_all()
        # The write is done, so a failure to tidy must not be reported as its failure.
        with self._turn, suppress(sqlite3.OperationalError, OSError):
            self._release_space(sql)

    def wait_for_change(self, deadline: float) -> bool:
        """Whether another connection has committed since the last true answer."""
        while True:
            with self._turn, explained(self.path):
                (version,) = self._open().execute("PRAGMA data_version").fetchone()
            if version != self._version:
                self._version, self._pause = version, _FIRST_PAUSE
                return True
            if (left := deadline - time.monotonic()) <= 0:
                return False
            with _committed:
                _committed.wait(min(self._pause, left))
            self._pause = min(2 * self._pause, _LONGEST_PAUSE)

    def close(self) -> None:
        with self._turn:
            if self._connection:
                self._connection.close()
            self._connection = None

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[sqlite3.Connection]:
        with self._turn, explained(self.path), self._open() as sql:
            sql.execute(begin)
            yield sql

    def _open(self) -> sqlite3.Connection:
        if self._connection is None:
            sql = connect(self.path, BUSY_SECONDS)
            try:
                self._prepare(sql)
            except BaseException:
                sql.close()
                raise
            self._connection = sql
        return self._connection

    def _prepare(self, sql: sqlite3.Connection) -> None:
        if _is_blank(sql):
            _initialise(sql, self.path)
        if sql.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
            raise TransportError(f"{self.path} is another program's database")
        if (found := sql.execute("PRAGMA user_version").fetchone()[0]) > FORMAT:
            raise TransportError(
                f"{self.path} has format {found}, and this release reads up to {FORMAT}; upgrade"
            )
        sql.executescript(
            "PRAGMA synchronous = FULL; PRAGMA secure_delete = FAST;"
            f"PRAGMA journal_size_limit = {WAL_BYTES}"
        )

    def _release_space(self, sql: sqlite3.Connection) -> None:
        spare = SPARE_BYTES // PAGE_BYTES
        if (free := sql.execute("PRAGMA freelist_count").fetchone()[0]) > 2 * spare:
            sql.executescript(f"PRAGMA incremental_vacuum({free - spare})")
        # Overlapping readers can keep the automatic checkpoints from ever restarting the log.
        if Path(f"{self.path}-wal").stat().st_size > WAL_BYTES:
            with closing(connect(self.path, timeout=0.2)) as brief:
                brief.execute("PRAGMA wal_checkpoint(TRUNCATE)")


def _is_blank(sql: sqlite3.Connection) -> bool:
    return not sql.execute("SELECT count(*) FROM sqlite_schema").fetchone()[0]


def _initialise(sql: sqlite3.Connection, path: Path) -> None:
    # SQLite does not wait for a lock while it changes the journal mode, so starters queue here.
    lock = path.with_suffix(".lock")
    create_private(lock)
    with closing(connect(lock, BUSY_SECONDS)) as queue:
        queue.execute("BEGIN EXCLUSIVE")
        if _is_blank(sql):
            sql.executescript(
                f"PRAGMA page_size = {PAGE_BYTES}; PRAGMA auto_vacuum = INCREMENTAL; VACUUM;"
                f"PRAGMA journal_mode = WAL; BEGIN IMMEDIATE; {_SCHEMA};"
                f"PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {FORMAT}; COMMIT"
            )
