"""The connection to a library file, and its transactions. It reconnects if the file at the path is replaced."""

import os
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

from recognizer.errors import DamagedLibraryError, LibraryError, LockedLibraryError
from recognizer.library import formats
from recognizer.library.private_files import OWNER_ONLY

LOCK_TIMEOUT_S = 60
_LOCK_POLL_S = 0.005

_NOT_A_LIBRARY = "it is not a library. Give the path of one, or of a new file"
_CAUSES = {
    sqlite3.SQLITE_CANTOPEN: "it cannot be opened. Check the path, and the permissions of the file and its directory",
    sqlite3.SQLITE_FULL: "the disk is full. Nothing was changed. Free some space and try again",
    sqlite3.SQLITE_IOERR: "the disk failed or is full. Nothing was changed. Check it and try again",
    sqlite3.SQLITE_NOTADB: _NOT_A_LIBRARY,
    sqlite3.SQLITE_READONLY: "it is read-only. Copy it to a writable directory",
}


class Database:
    """A connection that threads may share. The file is created by the first write, never by a read."""

    def __init__(self, path: Path | None) -> None:
        self.path = path
        self.label = f"the library {path}" if path else "the library"
        self.location = path and path.absolute()
        self._connection: sqlite3.Connection | None = None
        self._file_stamp: tuple[int, ...] | None = None  # of the file, when it was opened
        self._lock, self._process_id = threading.RLock(), os.getpid()
        self._inherited_connections: list[sqlite3.Connection | None] = []
        self._change_count = 0
        self._is_closed = False
        self._thread_state = threading.local()
        self._is_commit_blocked = False  # by another connection's read lock
        self.write_count = 0  # of this object's write transactions

    def exists(self) -> bool:
        return self.location is None or os.path.exists(self.location)  # noqa: PTH110 - Path.exists can raise

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        """Open a read transaction. A library that does not exist yet is empty."""
        with self._open_transaction(write=False) as connection:
            yield connection

    @contextmanager
    def writing(self, *, is_cache: bool = False) -> Iterator[sqlite3.Connection]:
        """Open a write transaction. A nested block joins the outer transaction.

        Args:
            is_cache: Whether only derived data is written, which `write_count` excludes.
        """
        with self._open_transaction(write=True) as connection:
            self._change_count += 1
            try:
                yield connection
            finally:
                self._change_count += 1
                self.write_count += not is_cache

    @contextmanager
    def using_lock_timeout(self, timeout_s: float) -> Iterator[None]:
        """Limit this thread's wait to `timeout_s` for another connection's lock, then raise `LockedLibraryError`."""
        previous, self._thread_state.lock_timeout_s = self._get_lock_timeout(), timeout_s
        try:
            yield
        finally:
            self._thread_state.lock_timeout_s = previous

    @contextmanager
    def reading_unmigrated(self) -> Iterator[sqlite3.Connection]:
        """Open a read transaction without migrating, on a file of any released format, even a truncated one."""
        if self.location is None or self._is_closed or not self.exists():
            with self.reading() as connection:
                yield connection
            return
        with self._translate_errors(), closing(self._open_connection()) as connection:
            connection.execute("PRAGMA writable_schema = ON")  # or SQLite refuses a file shorter than its header says
            connection.execute("BEGIN")
            self._retry_while_locked(lambda: self._read_format(connection))
            yield connection

    @contextmanager
    def locking_exclusively(self) -> Iterator[sqlite3.Connection]:
        """Open a connection without migrating, which holds an exclusive lock until the block ends."""
        self.write_count += 1
        with self._translate_errors(), closing(self._open_connection()) as connection:
            try:
                self._retry_while_locked(lambda: connection.execute("BEGIN EXCLUSIVE"))
            except LibraryError as error:
                raise (
                    self.create_damaged_error() if _get_error_code(error.__cause__) == sqlite3.SQLITE_NOTADB else error
                ) from None
            connection.execute("PRAGMA locking_mode = EXCLUSIVE")  # the lock outlasts the transaction
            connection.rollback()
            yield connection

    def get_version(self) -> tuple[int, int]:
        """Return a value that changes after a write by any process, or when the file is replaced."""

        def read_version() -> tuple[int, int]:
            with self._hold_connection(create=False) as connection:
                return self._change_count, connection.execute("PRAGMA data_version").fetchone()[0] if connection else 0

        return self._retry_while_locked(read_version)

    def close(self) -> None:
        with self._lock:
            self._disconnect()
            self._is_closed = True

    def create_damaged_error(self) -> DamagedLibraryError:
        return DamagedLibraryError(
            f"Cannot use {self.label}: it is damaged. "
            "Use `recognizer restore BACKUP`, or rescue its takes with `recognizer export FOLDER`."
        )

    def _get_lock_timeout(self) -> float:
        return getattr(self._thread_state, "lock_timeout_s", LOCK_TIMEOUT_S)

    def _retry_while_locked[T](self, operation: Callable[[], T]) -> T:
        """Poll in Python, since SQLite's busy handler would defer Ctrl-C and block this process's other threads."""
        deadline = time.monotonic() + self._get_lock_timeout()
        while True:
            try:
                with self._translate_errors():
                    return operation()
            except LockedLibraryError:
                if time.monotonic() >= deadline:
                    raise
            time.sleep(_LOCK_POLL_S)

    def _create_locked_error(self) -> LockedLibraryError:
        return LockedLibraryError(
            f"Cannot use {self.label}: another program has kept it locked. Try again when that has finished."
        )

    @contextmanager
    def _open_transaction(self, *, write: bool) -> Iterator[sqlite3.Connection]:
        with ExitStack() as stack:
            yield self._retry_while_locked(lambda: stack.enter_context(self._attempt_transaction(write=write)))

    @contextmanager
    def _attempt_transaction(self, *, write: bool) -> Iterator[sqlite3.Connection]:
        with self._hold_connection(create=write) as connection:
            if connection and connection.in_transaction:
                yield connection
                return
            if connection:
                with connection:  # rolls back after an exception
                    connection.execute("BEGIN IMMEDIATE" if write else "BEGIN")
                    has_tables = self._read_format(connection) is not None
                    if write and not has_tables:
                        formats.create_tables(connection)
                    if write or has_tables:
                        yield connection
                        self._commit(connection)
                        return
            with closing(Database(None)) as empty, empty.writing() as empty_connection:
                yield empty_connection

    def _commit(self, connection: sqlite3.Connection) -> None:
        def attempt_commit() -> None:
            try:
                connection.commit()
            except sqlite3.OperationalError:
                self._is_commit_blocked = True
                raise

        try:
            self._retry_while_locked(attempt_commit)
        finally:
            self._is_commit_blocked = False

    @contextmanager
    def _hold_connection(self, *, create: bool) -> Iterator[sqlite3.Connection | None]:
        """Hold the connection to the file that is now at the path, if there is one."""
        if self._process_id != os.getpid():
            self._reset_after_fork()
        while not (lock := self._lock).acquire(timeout=_LOCK_POLL_S):
            if self._is_commit_blocked:  # the thread that holds `_lock` is itself waiting for the file's lock
                raise self._create_locked_error()
        try:
            with self._translate_errors():
                if self._is_closed:
                    raise LibraryError(f"Cannot use {self.label}: it was closed. Open it again.")
                if not (self._connection and self._connection.in_transaction):
                    self._reconnect_if_replaced(create=create)
                yield self._connection
        finally:
            lock.release()

    def _reconnect_if_replaced(self, *, create: bool) -> None:
        # SQLite keeps the file that it opened, and validates its page cache by a counter that a copy can share.
        if self.location:
            if create and not self.exists():
                self.location.parent.mkdir(parents=True, exist_ok=True)
                with suppress(FileExistsError):  # another process created it first
                    self.location.resolve().touch(OWNER_ONLY, exist_ok=False)
            if (stamp := _read_file_stamp(self.location)) != self._file_stamp:
                self._disconnect()
                self._file_stamp = stamp
        if self._connection is None and (self._file_stamp or not self.location):
            self._connection = self._migrate_if_needed(self._open_connection())
            self._change_count += 1

    def _open_connection(self) -> sqlite3.Connection:
        # The default rollback journal keeps a library to one file, which is readable in a read-only directory.
        return _connect(f"{self.location.as_uri()}?mode=rw" if self.location else ":memory:")

    def _migrate_if_needed(self, connection: sqlite3.Connection) -> sqlite3.Connection:
        """Migrate an older library. One that cannot be written is read through a temporary copy."""
        try:
            with connection:
                connection.execute("BEGIN")
                version = self._read_format(connection)
            if version not in (None, formats.FORMAT_VERSION):
                formats.migrate_library(connection)
        except BaseException as error:
            with closing(connection):
                if _get_error_code(error) not in (sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN):
                    raise
                copy = _connect("")
                connection.backup(copy)
            formats.migrate_library(copy)
            copy.execute("PRAGMA query_only = ON")
            return copy
        return connection

    def _read_format(self, connection: sqlite3.Connection) -> int | None:
        """Return a library's format, or None for an empty file. Refuse any other file."""
        (application_id,) = connection.execute("PRAGMA application_id").fetchone()
        (version,) = connection.execute("PRAGMA user_version").fetchone()
        if application_id == formats.APPLICATION_ID and version > formats.FORMAT_VERSION:
            raise LibraryError(
                f"Cannot use {self.label}: its format, {version}, is newer than {formats.FORMAT_VERSION}, the latest "
                "that this version reads. "
                "Upgrade recognizer.",
                kind="storage",
            )
        if application_id == formats.APPLICATION_ID and version >= 1:
            return int(version)
        # SQLite treats a one-byte file as empty.
        is_one_byte = self.location and self.location.stat().st_size == 1
        if application_id or version or is_one_byte or connection.execute("SELECT 1 FROM sqlite_master").fetchone():
            raise LibraryError(f"Cannot use {self.label}: {_NOT_A_LIBRARY}.", kind="storage")
        return None

    def _disconnect(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection = None
        self._change_count += 1

    def _reset_after_fork(self) -> None:
        """A child must neither use nor close its parent's connection to a file."""
        self._lock, self._process_id = threading.RLock(), os.getpid()
        if self.location:
            self._inherited_connections.append(self._connection)
            self._connection = None

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.ProgrammingError:
            raise
        except (sqlite3.DatabaseError, UnicodeDecodeError) as error:
            if _get_error_code(error) == sqlite3.SQLITE_BUSY:
                raise self._create_locked_error() from error
            if cause := _CAUSES.get(_get_error_code(error)):
                raise LibraryError(f"Cannot use {self.label}: {cause}.", kind="storage") from error
            raise self.create_damaged_error() from error
        except OSError as error:
            raise LibraryError(f"Cannot use {self.label}: {error.strerror}. Check the path.", kind="storage") from error


def _connect(uri: str) -> sqlite3.Connection:
    connection = sqlite3.connect(uri, uri=True, timeout=0, isolation_level=None, check_same_thread=False)
    connection.execute("PRAGMA foreign_keys = ON")
    connection.execute("PRAGMA secure_delete = ON")  # overwrites the recordings of removed takes
    return connection


def _read_file_stamp(path: Path) -> tuple[int, ...] | None:
    """Return a value that changes when a file is written, replaced or changes mode; None if it does not exist."""
    try:
        status = path.stat()
    except FileNotFoundError:
        return None
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _get_error_code(error: BaseException | None) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF
