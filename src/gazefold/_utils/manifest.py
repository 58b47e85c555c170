"""The record of which command wrote each file in an output directory, and with what content."""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

from gazefold.exceptions import InputError

MANIFEST_NAME = ".gazefold-files.json"
# Its results are simulated, and any command may replace them.
_DEMO_COMMAND = "demo"


@dataclass(frozen=True)
class FileRecord:
    command: str
    # None in a manifest of release 0.1.0, which stored the command only.
    sha256: str | None = None


@dataclass(frozen=True)
class Manifest:
    """The files that gazefold wrote under `directory`, by relative path."""

    directory: Path
    records: dict[str, FileRecord]

    @classmethod
    def read(cls, directory: Path) -> Self:
        """Read the manifest. A missing or corrupt one is empty, which protects every existing file."""
        try:
            entries = json.loads((directory / MANIFEST_NAME).read_bytes()).items()
            records = {name: FileRecord(v) if isinstance(v, str) else FileRecord(**v) for name, v in entries}
        except OSError, ValueError, TypeError, AttributeError:
            records = {}
        root = directory.resolve()
        return cls(directory, {n: r for n, r in records.items() if (root / n).resolve().is_relative_to(root)})

    def list_replaced_files(self, command: str) -> list[str]:
        """List the files that a new run of `command` replaces or removes."""
        return [name for name, record in self.records.items() if record.command in (command, _DEMO_COMMAND)]

    def check_replaceable(self, names: Iterable[str], command: str) -> None:
        """Raise an `InputError` unless every file is missing or is unchanged output of `command`."""
        replaced_names = set(self.list_replaced_files(command))
        for name in dict.fromkeys(names):
            if not (self.directory / name).exists():
                continue
            if name not in self.records:
                cause = "was not written by gazefold"
            elif name not in replaced_names:
                cause = f"is a result of `gazefold {self.records[name].command}`"
            elif not self.is_unchanged(name):
                cause = "was edited after gazefold wrote it"
            else:
                continue
            raise InputError(
                f"{self.directory / name} {cause}, and `gazefold {command}` would replace it. "
                "Move it, or choose another output location."
            )

    def is_unchanged(self, name: str) -> bool:
        """Return whether an existing file still has the content that gazefold wrote."""
        path, record = self.directory / name, self.records.get(name)
        if record is None or not path.is_file():
            return False
        if record.sha256 is None:  # the manifest was written after the files that it lists
            return path.stat().st_mtime_ns <= (self.directory / MANIFEST_NAME).stat().st_mtime_ns
        return _compute_sha256(path) == record.sha256

    def write_updated(self, staging: Path, names: list[str], stale_names: list[str], command: str) -> None:
        """Write the manifest that will apply once the files `names` have moved here from `staging`."""
        removed_names = set(stale_names)
        records = {
            name: record
            if record.sha256
            else FileRecord(record.command, _compute_sha256(self.directory / name))
            for name, record in self.records.items()
            if name not in removed_names and (record.sha256 or self.is_unchanged(name))
        }
        records |= {name: FileRecord(command, _compute_sha256(staging / name)) for name in names}
        text = json.dumps({name: asdict(record) for name, record in records.items()}, indent=1)
        (staging / MANIFEST_NAME).write_text(text, encoding="utf-8")


def _compute_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
