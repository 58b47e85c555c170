"""The on-disk cache: directories of files, stored atomically under a hash of their inputs."""

import hashlib
import json
import os
import shutil
import tempfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache, lru_cache
from importlib.metadata import distributions
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs
import polars as pl

Arrays = Mapping[str, np.ndarray]

_MANIFEST_NAME = "gazefold-checksums.json"
_STAGING_PREFIX = ".gazefold-new-"
_LIBRARIES = ("numpy", "polars", "scipy", "scikit-learn", "scikit-image", "pillow", "torch", "timm", "aeon")
# Changes to these packages cannot change a cached value.
_PRESENTATION_PACKAGES = {"cli", "report", "review_app", "simulation", "viz", "web", "workbench"}
_MIN_MEMORY_MAP_BYTES = 1 << 18


@dataclass(frozen=True)
class Cache:
    """A cache rooted at `directory`. Each entry is a subdirectory that only its owner can read."""

    directory: Path

    def find_entry(self, kind: str, key: str) -> Path | None:
        """Return the entry's directory, or None if it is missing or corrupt."""
        entry = self.directory / kind / key
        return entry if is_valid_entry(entry) else None

    def get_or_create(self, kind: str, key: str, build: Callable[[Path], None]) -> Path:
        """Return the entry's directory, calling `build` to fill it if it is missing or corrupt."""
        entry = self.directory / kind / key
        if is_valid_entry(entry):
            return entry
        entry.parent.mkdir(parents=True, exist_ok=True)
        staging = Path(tempfile.mkdtemp(dir=entry.parent, prefix=_STAGING_PREFIX))
        try:
            build(staging)
            checksums = {path.name: _compute_crc(path) for path in staging.iterdir()}
            (staging / _MANIFEST_NAME).write_text(json.dumps(checksums), encoding="utf-8")
            if entry.exists() and not is_valid_entry(entry):
                shutil.rmtree(entry, ignore_errors=True)
            with suppress(OSError):  # a concurrent process may have stored the same entry
                staging.rename(entry)
        finally:
            shutil.rmtree(staging, ignore_errors=True)
        return entry

    def list_entries(self) -> list[Path]:
        """List complete and partial entries. Other content of `directory` is not gazefold's."""
        return [
            path
            for path in self.directory.glob("*/*")
            if path.is_dir() and (path.name.startswith(_STAGING_PREFIX) or (path / _MANIFEST_NAME).exists())
        ]


_active_cache: ContextVar[Cache | None] = ContextVar("active_cache", default=None)


def get_cache() -> Cache:
    """Return the cache selected by `use_cache`, else the one at `GAZEFOLD_CACHE` or the user default."""
    if active_cache := _active_cache.get():
        return active_cache
    directory = os.environ.get("GAZEFOLD_CACHE") or platformdirs.user_cache_dir("gazefold", appauthor=False)
    return Cache(Path(directory).absolute())


@contextmanager
def use_cache(selected_cache: Cache) -> Iterator[Cache]:
    """Select a cache for the current context. Worker threads and processes must select it again."""
    with _active_cache.set(selected_cache):
        yield selected_cache


@contextmanager
def use_temporary_cache(parent: Path | None = None) -> Iterator[Cache]:
    """Select a private cache under `parent` that is deleted on exit."""
    with (
        tempfile.TemporaryDirectory(prefix="gazefold-", dir=parent) as directory,
        use_cache(Cache(Path(directory).absolute())) as temporary_cache,
    ):
        yield temporary_cache


def compute_cache_key(*parts: Any) -> str:
    """Hash data frames, arrays, bytes and JSON values."""
    hasher = hashlib.sha256()
    for part in parts:
        if isinstance(part, pl.DataFrame):
            row_hashes = part.hash_rows().to_numpy().tobytes() if part.width else b""
            content = json.dumps(part.columns).encode() + row_hashes
        elif isinstance(part, np.ndarray):
            content = f"{part.dtype.str}{part.shape}".encode() + part.tobytes()
        else:
            content = part if isinstance(part, bytes) else json.dumps(part, sort_keys=True).encode()
        hasher.update(hashlib.sha256(content).digest())
    return hasher.hexdigest()[:40]


@cache
def compute_code_version() -> str:
    """Hash gazefold's numerical source files and the versions of the libraries that they call."""
    package = Path(__file__).parents[1]
    sources = [
        path.read_bytes()
        for path in sorted(package.rglob("*.py"))
        if path.relative_to(package).parts[0] not in _PRESENTATION_PACKAGES
    ]
    versions = [installed.version for name in _LIBRARIES for installed in distributions(name=name)]
    return compute_cache_key(versions, *sources)


def is_valid_entry(entry: Path) -> bool:
    try:
        checksums = json.loads((entry / _MANIFEST_NAME).read_bytes())
        return all(_compute_crc(entry / name) == crc for name, crc in checksums.items())
    except OSError, ValueError:
        return False


def _compute_crc(path: Path) -> int:
    crc = 0
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            crc = zlib.crc32(block, crc)
    return crc


def write_arrays(directory: Path, arrays: Arrays) -> None:
    for name, array in arrays.items():
        np.save(directory / f"{name}.npy", array, allow_pickle=False)


class StoredArrays(Mapping[str, np.ndarray]):
    """Read-only arrays in a cache entry.

    Large arrays are memory-mapped again on each access, because a retained map holds a file descriptor.
    """

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self._file_sizes = {path.stem: path.stat().st_size for path in sorted(directory.glob("*.npy"))}
        self._loaded_arrays: dict[str, np.ndarray] = {}

    def __getitem__(self, name: str) -> np.ndarray:
        if name not in self._loaded_arrays:
            path = self.directory / f"{name}.npy"
            if self._file_sizes[name] > _MIN_MEMORY_MAP_BYTES:
                return np.load(path, mmap_mode="r")
            self._loaded_arrays[name] = np.load(path)
            self._loaded_arrays[name].flags.writeable = False
        return self._loaded_arrays[name]

    def __contains__(self, name: object) -> bool:
        return name in self._file_sizes

    def __iter__(self) -> Iterator[str]:
        return iter(self._file_sizes)

    def __len__(self) -> int:
        return len(self._file_sizes)

    def __reduce__(self) -> tuple[Callable[[Path], StoredArrays], tuple[Path]]:
        return _open_stored_arrays, (self.directory,)


@lru_cache(maxsize=2048)
def _open_stored_arrays(directory: Path) -> StoredArrays:
    """Unpickle `StoredArrays`. A worker process loads an entry once, and not for each job."""
    return StoredArrays(directory)
