"""`sqlite3`. A database is a file that is open for writing for as long as a connection to it is."""

from __future__ import annotations

import os
from _thread import get_ident
from _weakref import ref

from . import files, link, paths, sql_values
from .patching import replace, when_imported

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# Where `factory` and `uri` stand among the arguments that follow the database's name.
_FACTORY = 4
_URI = 6


class Database(files.Writer):
    def __init__(self, session: int, whole: str, connection: Any, sqlite3: Any) -> None:
        super().__init__(session)
        self.whole = whole
        self.connection = ref(connection)
        self.sqlite3 = sqlite3
        self.thread = get_ident()
        self.version = self.read_version(connection)
        for other in files.writers:
            if isinstance(other, Database) and other.whole == whole:
                # Each would take the other's commits for a stranger's.
                other.version = self.version = None

    def read_version(self, connection: Any) -> tuple[Any, ...] | None:
        """Its number changes when another connection commits, and also when the journal's mode does."""
        try:
            cursor = self.sqlite3.Cursor(connection)
            return tuple(cursor.execute(f"PRAGMA {name}").fetchall()[0][0] for name in ("journal_mode", "data_version"))
        except self.sqlite3.Error:
            return None

    def news(self) -> list[link.Message]:
        connection = self.connection()
        try:
            if connection is None or connection.total_changes < 0:
                return self.end()
        except self.sqlite3.ProgrammingError:
            return self.end()
        return self.strangers(connection)

    def strangers(self, connection: Any) -> list[link.Message]:
        if self.version is None or self.thread != get_ident():
            return []
        before, self.version = self.version, self.read_version(connection) or self.version
        is_shared = before[0] == self.version[0] and before != self.version
        return [("shared", {"session": self.session})] if is_shared else []


def _file_of(database: Any, is_uri: bool) -> tuple[str, str]:
    """The file that it names, which is empty for one in memory, and the query of its URI."""
    name = os.fsdecode(database)
    query = ""
    if is_uri and name.startswith("file:"):
        from urllib.parse import unquote, urlsplit

        parts = urlsplit(name)
        name = unquote(parts.path)
        query = parts.query
    return ("" if name == ":memory:" or "mode=memory" in query else name), query


def _patch(sqlite3: Any) -> None:
    real_connect = sqlite3.connect

    # The type itself cannot be referred to weakly.
    class Connection(sqlite3.Connection):  # type: ignore[misc]
        def close(self) -> None:
            link.tell("news", {})
            super().close()

    def connect(database: Any, *args: Any, **options: Any) -> Any:
        is_uri = args[_URI] if len(args) > _URI else options.get("uri", False)
        name, query = _file_of(database, is_uri)
        whole = paths.tracked(name, writes=True)
        if whole is None:
            return real_connect(database, *args, **options)
        is_read_only = "mode=ro" in query or "immutable=1" in query
        try:
            opened = files.begin_open(name, whole, "query" if is_read_only else "database", os.O_CREAT)
        except OSError:
            raise sqlite3.OperationalError("unable to open database file") from None
        if opened["at"] is not None:
            database = f"file:{opened['at']}?{query}" if is_uri else opened["at"]
        if len(args) <= _FACTORY and options.get("factory", sqlite3.Connection) is sqlite3.Connection:
            options["factory"] = Connection
        connection = real_connect(database, *args, **options)
        sql_values.take_over(connection, real_connect)
        if opened["session"] is not None:
            files.writers.append(Database(opened["session"], whole, connection, sqlite3))
        return connection

    replace(sqlite3, "connect", connect)


def install() -> None:
    when_imported("sqlite3.dbapi2", _patch)
