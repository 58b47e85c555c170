"""A cache of parsed exports, so that a large study is not read again after each change of a setting."""

import json
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, fields
from functools import partial
from pathlib import Path

import polars as pl

from gazefold._utils.cache import Cache, compute_cache_key, compute_code_version, get_cache
from gazefold.core.exclusions import Exclusion, ExclusionCode
from gazefold.io.gaze_file import FileTrial, GazeFile, ParsedGazeFile, load_gaze_file
from gazefold.io.readers.asc_areas import MISSING_AREA_FILES_NOTE
from gazefold.io.readers.registry import get_readers

# A smaller study is parsed about as fast as the cache is written.
MIN_STUDY_BYTES = 32 << 20
# File systems round modification times by up to 2 s, so a younger file could change unnoticed.
MIN_FILE_AGE_S = 2.0
_CACHE_KIND = "exports"
_TRIAL_FIELDS = [field.name for field in fields(FileTrial) if field.name != "file"]


@dataclass(frozen=True)
class ExportCache:
    """The parsed exports in `cache`, keyed by the file's status, its options and the code version."""

    cache: Cache
    code_version: str
    # A hash of the names of each directory's other files, which a reader could find beside an export.
    other_files: dict[Path, str]

    def contains_file(self, file: GazeFile) -> bool:
        """Return whether `file` has an entry, without validating its content."""
        return (self.cache.directory / _CACHE_KIND / self._compute_key(file)).exists()

    def load_file(self, file: GazeFile) -> ParsedGazeFile:
        """Return the result of `load_gaze_file`, from the cache if possible."""
        path, key = file.matched_file.path, self._compute_key(file)
        if entry := self.cache.find_entry(_CACHE_KIND, key):
            return _read_entry(entry, path)
        is_settled = time.time() - path.stat().st_mtime > MIN_FILE_AGE_S
        parsed = load_gaze_file(file)
        # The key covers only the export itself. A note may report a companion file that is missing.
        if (
            is_settled
            and len(parsed.checksums) == 1
            and not any(MISSING_AREA_FILES_NOTE in note for note in parsed.notes)
        ):
            with suppress(OSError):  # reading needs no writable cache
                self.cache.get_or_create(_CACHE_KIND, key, partial(_write_entry, parsed))
        return parsed

    def _compute_key(self, file: GazeFile) -> str:
        matched_file, options = file.matched_file, file.options
        status = matched_file.path.stat()
        return compute_cache_key(
            [
                [self.code_version, self.other_files[matched_file.path.parent]],
                [str(matched_file.path), dict(matched_file.captured), matched_file.name, file.kind],
                [status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino],
                [options.settings.model_dump_json(), options.screen.model_dump_json(), options.as_written],
            ]
        )


def open_export_cache(files: Sequence[GazeFile]) -> ExportCache | None:
    """Return the current context's cache for `files`, or None if they should not be cached."""
    paths = {file.matched_file.path for file in files}
    if sum(path.stat().st_size for path in paths if path.is_file()) < MIN_STUDY_BYTES:
        return None
    # The code version does not cover the readers of plugins.
    if any(not type(reader).__module__.startswith("gazefold.") for reader in get_readers()):
        return None
    other_files = {
        directory: compute_cache_key(
            sorted(path.name for path in directory.iterdir() if path not in paths and path.is_file())
        )
        for directory in {path.parent for path in paths}
    }
    return ExportCache(get_cache(), compute_code_version(), other_files)


def _write_entry(parsed: ParsedGazeFile, directory: Path) -> None:
    parsed.rows[:].write_ipc_stream(directory / "rows.arrows")
    values = {
        "kind": parsed.kind,
        "trial_metadata": parsed.trial_metadata,
        "checksum": next(iter(parsed.checksums.values())),
        "exclusions": list(map(asdict, parsed.exclusions)),
        "notes": parsed.notes,
        "trials": [[getattr(trial, name) for name in _TRIAL_FIELDS] for trial in parsed.trials],
    }
    (directory / "trials.json").write_text(json.dumps(values), encoding="utf-8")


def _read_entry(directory: Path, path: Path) -> ParsedGazeFile:
    values = json.loads((directory / "trials.json").read_bytes())
    exclusions = [Exclusion(**row | {"code": ExclusionCode(row["code"])}) for row in values["exclusions"]]
    rows = pl.read_ipc_stream(directory / "rows.arrows")
    parsed = ParsedGazeFile(
        values["kind"],
        rows,
        values["trial_metadata"],
        {path: values["checksum"]},
        exclusions,
        values["notes"],
    )
    parsed.trials = [FileTrial(parsed, *trial_values) for trial_values in values["trials"]]
    return parsed
