"""The data directory: master key, database and audit log."""

import sqlite3
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import platformdirs
from alembic import command
from alembic.config import Config
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import Connection, Executable, StaticPool, create_engine, insert
from sqlalchemy.orm import Session

from gazefold.exceptions import InputError
from gazefold.review_app.encryption import create_key_file, read_key_file
from gazefold.review_app.tables import LogEntry, Setting

DATABASE_NAME = "review.sqlite"
_KEY_CHECK = "key check"
_BUSY_TIMEOUT_S = 30
_INSERT_LOG_ENTRY = insert(LogEntry)


@dataclass(frozen=True)
class Actor:
    """The account name and client address that a log entry records."""

    name: str
    address: str = ""


SERVER_ACTOR = Actor("(server)")


def resolve_paths(data: str | Path | None, key: str | Path | None) -> tuple[Path, Path]:
    """Return the data directory and the key file, by default under the user's platform directories."""
    data_directory = Path(data or platformdirs.user_data_path("gazefold", appauthor=False) / "review")
    key_file = Path(key or platformdirs.user_config_path("gazefold", appauthor=False) / "review.key")
    data_directory, key_file = data_directory.expanduser().resolve(), key_file.expanduser().resolve()
    if key_file.is_relative_to(data_directory):
        raise InputError(f"The key file {key_file} is inside the data directory. Store it separately.")
    return data_directory, key_file


class Store:
    """One SQLite connection behind a reentrant lock, so that all access is serialized."""

    def __init__(self, data_directory: Path, key_file: Path, create: bool = False) -> None:
        self.data_directory, self.key_file = data_directory, key_file
        self.model_directory, self.case_directory = data_directory / "models", data_directory / "cases"
        if not (data_directory / DATABASE_NAME).exists():
            if not create:
                raise InputError(
                    f"{data_directory} contains no review database. Pass the data directory as --data."
                )
            self._create_directory()
        self.key = read_key_file(key_file)
        self.lock = threading.RLock()
        self._session: Session | None = None
        self._sqlite = sqlite3.connect(
            data_directory / DATABASE_NAME,
            timeout=_BUSY_TIMEOUT_S,
            isolation_level=None,
            check_same_thread=False,
        )
        self._engine = create_engine("sqlite://", creator=lambda: self._sqlite, poolclass=StaticPool)
        self._connection = self._engine.connect()
        try:
            self._initialize_database()
        except BaseException:
            self.close()
            raise

    def _create_directory(self) -> None:
        if self.data_directory.exists() and any(self.data_directory.iterdir()):
            raise InputError(
                f"{self.data_directory} is not empty and has no review database. Choose a new directory."
            )
        if not self.key_file.exists():
            create_key_file(self.key_file)
        self.data_directory.mkdir(parents=True, exist_ok=True)
        self.data_directory.chmod(0o700)

    def _initialize_database(self) -> None:
        try:
            self._sqlite.executescript("PRAGMA journal_mode=WAL; PRAGMA secure_delete=ON")
        except sqlite3.DatabaseError as error:
            raise InputError(f"{self.data_directory / DATABASE_NAME} cannot be opened: {error}.") from None
        with self.open_transaction() as db:
            self._migrate_schema(db.connection())
            signature = self.key.sign_text(_KEY_CHECK)
            if (check := db.get(Setting, _KEY_CHECK)) is None:
                db.add(Setting(name=_KEY_CHECK, value=signature))
            elif check.value != signature:
                raise InputError(
                    f"{self.key_file} is not the key of this database. Pass the right one as --key."
                )
        # Enabled after the migrations, which may rebuild a referenced table.
        self._sqlite.execute("PRAGMA foreign_keys=ON")
        for directory in (self.model_directory, self.case_directory):
            directory.mkdir(exist_ok=True)

    def _migrate_schema(self, connection: Connection) -> None:
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", "gazefold.review_app:migrations")
        known_revisions = {script.revision for script in ScriptDirectory.from_config(config).walk_revisions()}
        if (revision_id := MigrationContext.configure(connection).get_current_revision()) not in {
            None,
            *known_revisions,
        }:
            raise InputError(
                f"The review database has format {revision_id}, from a later gazefold. Upgrade gazefold."
            )
        command.upgrade(config, "head")

    @contextmanager
    def open_transaction(self) -> Iterator[Session]:
        """Commit durably when the block ends. A nested transaction joins the outer one."""
        with self.lock:
            if self._session is not None:
                yield self._session
                return
            self._sqlite.execute("PRAGMA synchronous=FULL")
            try:
                with Session(self._engine, expire_on_commit=False) as self._session, self._session.begin():
                    self._session.connection().exec_driver_sql("BEGIN IMMEDIATE")
                    yield self._session
            finally:
                self._session = None
                self._sqlite.execute("PRAGMA synchronous=NORMAL")

    def execute_statement(self, statement: Executable, **values: Any) -> Sequence[Any]:
        """Execute one statement, in the open transaction if there is one.

        Outside a transaction it is several times faster, and survives a process kill but not a power failure.
        """
        with self.lock:
            if self._session is not None:
                self._session.flush()
            result = self._connection.execute(statement, values)
            return result.all() if result.returns_rows else []

    def write_log(
        self, actor: Actor, action: str, case_id: str | None = None, target_account: str | None = None
    ) -> None:
        # `action` is stored as plaintext, so it must not contain personal data.
        self.execute_statement(
            _INSERT_LOG_ENTRY,
            at=time.time(),
            account=actor.name,
            address=actor.address,
            action=action,
            case_id=case_id,
            target_account=target_account,
        )

    def vacuum_database(self) -> None:
        """Rebuild the database, because `secure_delete` leaves copies of rows that moved between pages."""
        with self.lock:
            self._sqlite.executescript("PRAGMA temp_store=MEMORY; VACUUM; PRAGMA wal_checkpoint(TRUNCATE)")

    def close(self) -> None:
        self._connection.close()
        self._engine.dispose()
        self._sqlite.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
