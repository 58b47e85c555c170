"""Atomic output: a failed or interrupted command leaves the previous results intact."""

import errno
import os
import platform
import secrets
import shutil
import zlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path

import psutil

from gazefold._utils.manifest import MANIFEST_NAME, Manifest
from gazefold.exceptions import InputError

# The files that every command with a report writes.
REPORT_FILE_NAMES = ("report.html", "results.json")

_STAGING_PREFIX = f".unfinished-{zlib.crc32(platform.node().encode()):x}-"
# Rust libraries (Polars, safetensors) report these error numbers in the message only. 112 is Windows'.
_DISK_FULL_CODES = (errno.ENOSPC, errno.EDQUOT, 112)


@contextmanager
def stage_output_directory(directory: Path, command: str, file_names: Collection[str] = ()) -> Iterator[Path]:
    """Yield an empty directory whose files move into `directory` if the block succeeds.

    They replace all that `command` wrote there before. `file_names` are the outputs that are known in
    advance, so that a conflict with an existing file is reported before the block runs.
    """
    manifest = Manifest.read(directory)
    manifest.check_replaceable([*file_names, *manifest.list_replaced_files(command)], command)
    with _create_staging_directory(directory) as staging:
        new_directory = staging / "new"
        new_directory.mkdir()
        yield new_directory
        _commit_files(staging, command, Manifest.read(directory).list_replaced_files(command))


@contextmanager
def stage_output_file(path: Path, command: str) -> Iterator[Path]:
    """Yield a path whose file moves to `path` if the block succeeds, unless that would destroy a file."""
    Manifest.read(path.parent).check_replaceable([path.name], command)
    with _create_staging_directory(path.parent) as staging:
        (staging / "new").mkdir()
        yield staging / "new" / path.name
        _commit_files(staging, command, [])


@contextmanager
def write_atomically(path: Path) -> Iterator[Path]:
    """Yield a path whose file replaces `path` if the block succeeds. The caller checks what it replaces."""
    with _create_staging_directory(path.parent) as staging:
        yield staging / path.name
        (staging / path.name).replace(path)


def _commit_files(staging: Path, command: str, stale_names: list[str]) -> None:
    directory, new_directory = staging.parent, staging / "new"
    names = sorted(p.relative_to(new_directory).as_posix() for p in new_directory.rglob("*") if p.is_file())
    manifest = Manifest.read(directory)
    try:
        manifest.check_replaceable([*names, *stale_names], command)
    except InputError as error:
        # A file was created or edited while the command ran. Both versions are kept.
        recovered = new_directory.rename(directory / f"{command}-{datetime.now():%Y%m%d-%H%M%S-%f}")
        raise InputError(f"{error} The new results are in {recovered}.") from None
    manifest.write_updated(new_directory, names, stale_names, command)
    names.append(MANIFEST_NAME)
    existing_names = [name for name in {*stale_names, *names} if (directory / name).is_file()]
    _move_files(
        [(directory / name, staging / "old" / name) for name in existing_names]
        + [(new_directory / name, directory / name) for name in names]
    )


def _move_files(moves: list[tuple[Path, Path]]) -> None:
    """Move every file, or none."""
    completed_moves = []
    try:
        for source, target in moves:
            target.parent.mkdir(parents=True, exist_ok=True)
            source.replace(target)
            completed_moves.append((source, target))
    except BaseException:
        for source, target in reversed(completed_moves):
            target.replace(source)
        raise


@contextmanager
def _create_staging_directory(directory: Path) -> Iterator[Path]:
    is_new_directory = not directory.exists()
    # Not `mkdtemp`: on Windows, files keep its owner-only permissions after they are moved out.
    staging = directory / f"{_STAGING_PREFIX}{os.getpid()}-{secrets.token_hex(4)}"
    try:
        _remove_stale_staging(directory)
        staging.mkdir(parents=True)
    except OSError as error:
        raise InputError(f"Cannot write to {directory}: {error.strerror}. Choose another location.") from None
    try:
        yield staging
    except Exception as error:
        if not _is_disk_full(error):
            raise
        raise InputError(
            f"The disk is full, so nothing in {directory} was changed. Free some space and run the "
            "command again. `gazefold cache --clear` deletes gazefold's cache."
        ) from None
    finally:
        shutil.rmtree(staging, ignore_errors=True)
        if is_new_directory and not any(directory.iterdir()):
            directory.rmdir()


def _is_disk_full(error: Exception) -> bool:
    return any(
        getattr(error, "errno", None) == code or f"(os error {code})" in str(error)
        for code in _DISK_FULL_CODES
    )


def _remove_stale_staging(directory: Path) -> None:
    """Remove staging directories of dead local processes, unless they hold the previous results."""
    for staging in directory.glob(f"{_STAGING_PREFIX}*"):
        pid = staging.name.removeprefix(_STAGING_PREFIX).partition("-")[0]
        if pid.isdecimal() and not psutil.pid_exists(int(pid)) and not (staging / "old").exists():
            shutil.rmtree(staging, ignore_errors=True)
