"""Storage of cases.

Each case has a directory and a data key, which is encrypted with the master key. Withdrawal overwrites the
data key, so remnants of the deleted files on disk cannot be decrypted.
"""

import secrets
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypedDict

from cryptography.exceptions import InvalidTag
from sqlalchemy import bindparam, delete, select, update

from gazefold.exceptions import InputError
from gazefold.review_app.case_summary import CaseSummary, summarize_case
from gazefold.review_app.encryption import (
    KEY_BYTES,
    EncryptedFileWriter,
    EncryptionKey,
    flush_to_disk,
    shred_file,
    write_private_file,
)
from gazefold.review_app.records import CaseRecord
from gazefold.review_app.store import Actor, Store
from gazefold.review_app.tables import CaseRow, LogEntry, Status

KEY_FILE_NAME = "key"
# Omits visually ambiguous letters and digits.
_ID_ALPHABET = "23456789ABCDEFGHJKMNPQRSTVWXYZ"
_SELECT_CASES = (
    select(*CaseRow.__table__.columns).where(CaseRow.status != Status.WITHDRAWN).order_by(CaseRow.opened_at)
)
_SELECT_CASE = _SELECT_CASES.where(CaseRow.id == bindparam("id"))
_UPDATE_CASE = update(CaseRow).where(CaseRow.id == bindparam("case_id"))


class _MutableColumns(TypedDict):
    model_id: int
    status: str
    record: bytes


class CaseNotFoundError(LookupError):
    pass


class CorruptCaseError(InputError):
    pass


@contextmanager
def _detect_corruption(case_id: str) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError, InvalidTag:
        raise CorruptCaseError(
            f"A file of case {case_id} is missing or corrupt. Restore it from a backup, or withdraw the case."
        ) from None


@dataclass
class Case:
    id: str
    model_id: int
    status: str
    opened_at: float
    record: CaseRecord
    directory: Path
    key: EncryptionKey

    def create_file(self) -> EncryptedFileWriter:
        try:
            return EncryptedFileWriter(self.directory / secrets.token_hex(16), self.key)
        except FileNotFoundError:
            raise CaseNotFoundError(self.id) from None

    def read_file(self, file: str) -> Iterator[bytes]:
        with _detect_corruption(self.id):
            yield from self.key.decrypt_file(self.directory / file)

    def summarize(self) -> CaseSummary:
        return summarize_case(self.id, self.status, self.opened_at, self.record)

    def require_status(self, *statuses: Status) -> None:
        if statuses and self.status not in statuses:
            raise InputError("That cannot be done at this stage. The status of the case may have changed.")


class CaseRepository:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._summaries: dict[str, CaseSummary] = {}

    def recover_cases(self) -> None:
        """At startup, finish interrupted withdrawals, delete partial uploads and build the search index."""
        with self._store.open_transaction() as db:
            withdrawn_ids = db.scalars(select(CaseRow.id).where(CaseRow.status == Status.WITHDRAWN)).all()
        for case_id in withdrawn_ids:
            self.erase_case(case_id)
        self._store.vacuum_database()
        for row in self._store.execute_statement(_SELECT_CASES):
            try:
                case = self._decrypt_case(row)
            except CorruptCaseError:
                self._summaries[row.id] = CaseSummary(row.id, row.status, row.opened_at, is_corrupt=True)
            else:
                self._index_case(case)
                if case.status in (Status.COLLECTING, Status.SCORING):
                    for orphan_name in {path.name for path in case.directory.iterdir()} - {
                        *list_case_files(case)
                    }:
                        (case.directory / orphan_name).unlink()

    def _decrypt_case(self, row: Any) -> Case:
        directory = self._store.case_directory / row.id
        with _detect_corruption(row.id):
            key = EncryptionKey(
                self._store.key.decrypt_bytes((directory / KEY_FILE_NAME).read_bytes(), row.id)
            )
            record = CaseRecord.model_validate_json(key.decrypt_bytes(row.record, row.id))
        return Case(row.id, row.model_id, row.status, row.opened_at, record, directory, key)

    def _index_case(self, case: Case) -> None:
        self._summaries[case.id] = case.summarize()

    def create_case(self, model_id: int, record: CaseRecord, actor: Actor) -> Case:
        case_id = "-".join("".join(secrets.choice(_ID_ALPHABET) for _ in range(5)) for _ in range(2))
        directory, secret = self._store.case_directory / case_id, secrets.token_bytes(KEY_BYTES)
        directory.mkdir()
        flush_to_disk(directory)
        write_private_file(directory / KEY_FILE_NAME, self._store.key.encrypt_bytes(secret, case_id))
        case = Case(
            case_id, model_id, Status.COLLECTING, time.time(), record, directory, EncryptionKey(secret)
        )
        with self._store.open_transaction() as db:
            db.add(CaseRow(id=case_id, opened_at=case.opened_at, **_serialize_case(case)))
            self._store.write_log(actor, "recorded consent and opened the case", case_id)
        self._index_case(case)
        return case

    def read_case(self, case_id: str) -> Case:
        for row in self._store.execute_statement(_SELECT_CASE, id=case_id):
            return self._decrypt_case(row)
        raise CaseNotFoundError(case_id)

    def iter_cases(self, on_corrupt: Callable[[str], object] = lambda _: None) -> Iterator[Case]:
        """Yield a snapshot of the readable cases, oldest first. `on_corrupt` receives the other IDs."""
        for row in self._store.execute_statement(_SELECT_CASES):
            try:
                yield self._decrypt_case(row)
            except CorruptCaseError:
                on_corrupt(row.id)

    @contextmanager
    def update_case(self, case_id: str, actor: Actor, action: str, *statuses: Status) -> Iterator[Case]:
        """Yield the case, then store the block's changes and log `action`. No `statuses` allows any."""
        with self._store.lock:
            with self._store.open_transaction():
                case = self.read_case(case_id)
                case.require_status(*statuses)
                files = set(case.record.list_files())
                yield case
                self._store.execute_statement(_UPDATE_CASE, case_id=case_id, **_serialize_case(case))
                self._store.write_log(actor, action, case_id)
            self._index_case(case)
        for removed_name in files - set(case.record.list_files()):
            (case.directory / removed_name).unlink(missing_ok=True)

    def get_summary(self, case_id: str) -> CaseSummary:
        if case_id not in self._summaries:
            raise CaseNotFoundError(case_id)
        return self._summaries[case_id]

    def list_summaries(self) -> list[CaseSummary]:
        """Return the summaries of all cases, oldest first."""
        return list(self._summaries.values())

    def withdraw_case(self, case_id: str, actor: Actor) -> None:
        """Make the case inaccessible and delete its log entries. The caller must then call `erase_case`."""
        with self._store.lock:
            self.get_summary(case_id)
            with self._store.open_transaction() as db:
                self._store.execute_statement(
                    _UPDATE_CASE, case_id=case_id, status=Status.WITHDRAWN, record=b""
                )
                entry_count = (
                    db.connection().execute(delete(LogEntry).where(LogEntry.case_id == case_id)).rowcount
                )
                self._store.write_log(
                    actor, f"withdrew a case, which erased it and its {entry_count} lines of this log"
                )
            del self._summaries[case_id]

    def erase_case(self, case_id: str) -> None:
        directory = self._store.case_directory / case_id
        with suppress(FileNotFoundError):
            shred_file(directory / KEY_FILE_NAME)
        shutil.rmtree(directory, ignore_errors=True)
        flush_to_disk(directory)
        with self._store.open_transaction() as db:
            db.execute(delete(CaseRow).where(CaseRow.id == case_id))
        self._store.vacuum_database()


def list_case_files(case: Case) -> list[str]:
    return [KEY_FILE_NAME, *case.record.list_files()]


def _serialize_case(case: Case) -> _MutableColumns:
    record = case.key.encrypt_bytes(case.record.model_dump_json().encode(), case.id)
    return {"model_id": case.model_id, "status": case.status, "record": record}
