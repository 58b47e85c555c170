"""Offline administration: backup, restore and password reset."""

import sqlite3
import tempfile
import zipfile
import zlib
from contextlib import closing, suppress
from pathlib import Path

from sqlalchemy import delete, update

from gazefold._utils.formatting import format_plural
from gazefold._utils.staging import write_atomically
from gazefold.exceptions import InputError
from gazefold.review_app.accounts import AccountRepository
from gazefold.review_app.encryption import flush_to_disk
from gazefold.review_app.store import DATABASE_NAME, Actor, Store, resolve_paths
from gazefold.review_app.tables import Account, Login
from gazefold.review_app.verification import list_stored_files, verify_stored_files

_COMMAND_LINE_ACTOR = Actor("(command line)")
_MAX_ATTEMPTS = 3


def backup_review(archive: str | Path, data: str | Path | None = None, key: str | Path | None = None) -> None:
    """Back up the review app's data, without the key. The server may be running.

    Parameters
    ----------
    archive : str or Path
        ZIP file to create, outside the data directory.
    data : str or Path, optional
        Data directory. The default is `review` in the user's data directory.
    key : str or Path, optional
        Encryption key file. The default is `review.key` in the user's configuration directory.

    Raises
    ------
    InputError
        If a stored file is missing or corrupt. The archive is written first, with all other files.
    """
    archive, (data_directory, key_file) = Path(archive).resolve(), resolve_paths(data, key)
    if archive.exists():
        raise InputError(f"{archive} already exists. Choose a new name for the backup.")
    if archive.is_relative_to(data_directory):
        raise InputError(f"{archive} is inside the data directory, where withdrawal cannot erase from it.")
    with Store(data_directory, key_file) as store, write_atomically(archive) as staged:
        # A file can be deleted between the snapshot and its archiving, so only a repeated failure counts.
        problems: list[str] = []
        for _ in range(_MAX_ATTEMPTS):
            earlier_problems, problems = problems, _write_archive(store, staged)
            if problems in ([], earlier_problems):
                break
        staged.chmod(0o600)
        flush_to_disk(staged)
        store.write_log(_COMMAND_LINE_ACTOR, f"made a backup{_format_problem_count(problems)}")
    _raise_if_incomplete(f"{archive} was written, but it is incomplete.", problems)


def _write_archive(store: Store, archive: Path) -> list[str]:
    """Archive every stored file that exists, and describe those that fail verification."""
    with tempfile.TemporaryDirectory(dir=archive.parent) as temporary_directory:
        snapshot = Path(temporary_directory)
        with closing(sqlite3.connect(store.data_directory / DATABASE_NAME)) as connection:
            connection.execute("VACUUM INTO ?", [str(snapshot / DATABASE_NAME)])
        with zipfile.ZipFile(archive, "w", strict_timestamps=False) as file:
            with Store(snapshot, store.key_file) as snapshot_store:
                snapshot_store.execute_statement(delete(Login))
                snapshot_store.case_directory = store.case_directory
                snapshot_store.model_directory = store.model_directory
                for path in list_stored_files(snapshot_store):
                    with suppress(FileNotFoundError):
                        file.write(path, path.relative_to(store.data_directory))
                problems = verify_stored_files(snapshot_store)
            file.write(snapshot / DATABASE_NAME, DATABASE_NAME, zipfile.ZIP_DEFLATED)
    return problems


def _format_problem_count(problems: list[str]) -> str:
    return f", with {format_plural(len(problems), 'file')} missing or corrupt" if problems else ""


def _raise_if_incomplete(outcome: str, problems: list[str]) -> None:
    if problems:
        summary = "Every other file is intact. These are missing or corrupt; an earlier backup may have them:"
        raise InputError("\n  ".join([f"{outcome} {summary}", *problems]))


def restore_review(
    archive: str | Path, data: str | Path | None = None, key: str | Path | None = None
) -> None:
    """Verify a backup and its key, and extract it into a new or empty data directory.

    Every account is disabled until an administrator, or `reset_review_password`, sets its password.

    Parameters
    ----------
    archive : str or Path
        ZIP file written by `backup_review`.
    data : str or Path, optional
        Data directory. The default is `review` in the user's data directory.
    key : str or Path, optional
        Encryption key file. The default is `review.key` in the user's configuration directory.

    Raises
    ------
    InputError
        If a file is missing from the archive or corrupt. All other files are restored first.
    """
    data_directory, key_file = resolve_paths(data, key)
    if data_directory.exists() and any(data_directory.iterdir()):
        raise InputError(f"{data_directory} is not empty. Pass a new or empty directory as --data.")
    with write_atomically(data_directory / DATABASE_NAME) as database:
        _extract_archive(archive, database.parent)
        with Store(database.parent, key_file) as store:
            problems = verify_stored_files(store)
            with store.open_transaction() as db:
                db.execute(update(Account).values(needs_confirmation=True))
                store.write_log(_COMMAND_LINE_ACTOR, f"restored a backup{_format_problem_count(problems)}")
        data_directory.chmod(0o700)
        for directory in (store.model_directory, store.case_directory):
            directory.rename(data_directory / directory.name)
    _raise_if_incomplete(f"The backup was restored to {data_directory}, but it is incomplete.", problems)


def _extract_archive(archive: str | Path, directory: Path) -> None:
    try:
        with zipfile.ZipFile(archive) as file:
            file.extract(DATABASE_NAME, directory)
            for name in set(file.namelist()) - {DATABASE_NAME}:
                with suppress(zipfile.BadZipFile, zlib.error):  # the verification reports this file
                    file.extract(name, directory)
    except FileNotFoundError:
        raise InputError(f"The backup {archive} does not exist.") from None
    except zipfile.BadZipFile, zlib.error, KeyError:
        raise InputError(f"{archive} is not a backup of the review app, or it is corrupt.") from None


def reset_review_password(name: str, data: str | Path | None = None, key: str | Path | None = None) -> str:
    """Reset the password of a review app account, which also enables it after a restore.

    Parameters
    ----------
    name : str
        Account name.
    data : str or Path, optional
        Data directory. The default is `review` in the user's data directory.
    key : str or Path, optional
        Encryption key file. The default is `review.key` in the user's configuration directory.

    Returns
    -------
    str
        A random password that must be changed at the next sign-in.
    """
    with Store(*resolve_paths(data, key)) as store:
        return AccountRepository(store).reset_password(name, _COMMAND_LINE_ACTOR)
