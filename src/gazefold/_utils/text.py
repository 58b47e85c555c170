"""Reading of files as bytes and as text."""

import unicodedata
from codecs import BOM_UTF8
from pathlib import Path

lazy import charset_normalizer

from gazefold.exceptions import InputError

MAX_FILE_BYTES = 4 << 30
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252", "latin_1"]


def read_bytes(path: Path, max_bytes: int | None = None) -> bytes:
    try:
        if (size := path.stat().st_size) > MAX_FILE_BYTES:
            raise InputError(
                f"{path} is {size / 2**30:.1f} GB; the limit is {MAX_FILE_BYTES >> 30} GB per file. "
                "Export one file for each participant."
            )
        with path.open("rb") as file:
            return file.read(max_bytes)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None


def _detect_encoding(content: bytes) -> charset_normalizer.CharsetMatch:
    # Numeric exports score poorly as prose, so no text is scored: the first valid encoding is selected.
    return charset_normalizer.from_bytes(
        content, cp_isolation=_ENCODINGS, steps=1, chunk_size=0, preemptive_behaviour=False
    )[0]


def decode_text(content: bytes) -> str:
    return str(_detect_encoding(content.removeprefix(BOM_UTF8)))


def convert_to_utf8(content: bytes) -> bytes:
    content = content.removeprefix(BOM_UTF8)
    # Avoid copying large exports that need no conversion.
    if content.isascii() or (text := _detect_encoding(content)).encoding == "utf_8":
        return content
    return str(text).encode()


def normalize_text(text: str) -> str:
    """Normalize decomposed accents (macOS), no-break spaces and surrounding whitespace."""
    return unicodedata.normalize("NFC", text).replace("\xa0", " ").strip()


def read_text(path: Path) -> str:
    return decode_text(read_bytes(path))
