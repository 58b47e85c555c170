"""Extraction of uploaded ZIP files."""

import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path

from gazefold.exceptions import InputError
from gazefold.review_app.records import MAX_CASE_BYTES, MAX_CASE_FILES

_SYSTEM_FILE_NAMES = {"thumbs.db", "desktop.ini"}


def is_archive(name: str) -> bool:
    return name.lower().endswith(".zip")


def _is_user_file(member: zipfile.ZipInfo) -> bool:
    name = member.filename.rpartition("/")[2].lower()
    return not (member.is_dir() or name.startswith((".", "~")) or name in _SYSTEM_FILE_NAMES)


def extract_archives(archives: Sequence[Path]) -> list[Path]:
    """Replace each archive with a directory of the same name, and return the extracted files."""
    paths: list[Path] = []
    total_bytes = 0
    for archive in archives:
        source = archive.rename(archive.with_name(f".{archive.name}"))
        try:
            with zipfile.ZipFile(source) as file:
                members = list(filter(_is_user_file, file.infolist()))
                total_bytes += sum(member.file_size for member in members)
                if len(paths) + len(members) > MAX_CASE_FILES or total_bytes > MAX_CASE_BYTES:
                    raise InputError(
                        f"{archive.name} expands to more than the limit of {MAX_CASE_FILES} files and "
                        f"{MAX_CASE_BYTES / 1e6:,.0f} MB."
                    )
                if not members:
                    raise InputError(f"{archive.name} is empty.")
                paths += (Path(file.extract(member, archive)) for member in members)
        except zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError:
            raise InputError(f"{archive.name} is damaged, or is not a standard ZIP file.") from None
        except RuntimeError:
            raise InputError(f"{archive.name} has a password. Make a ZIP file without one.") from None
    return paths
