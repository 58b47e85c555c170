"""Loading of an input file, and decoding of text and workbooks as UTF-8 text."""

import gzip
import hashlib
import io
import zipfile
import zlib
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path

lazy import fastexcel

from gazefold._utils.text import MAX_FILE_BYTES, convert_to_utf8, read_bytes
from gazefold.exceptions import InputError

_HEAD_LINE_COUNT = 200
_HEAD_BYTES = 1 << 18
_ZIP_MAGIC, _XLS_MAGIC, _GZIP_MAGIC = b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"\x1f\x8b"
EDF_MAGIC, HDF5_MAGIC = b"SR_RESEARCH", b"\x89HDF\r\n"


@dataclass(frozen=True)
class TextPage:
    """A text file, or one worksheet as tab-separated text. Lines end in LF or CRLF."""

    utf8: bytes
    is_sheet: bool = False

    @cached_property
    def head(self) -> list[str]:
        lines = io.BytesIO(self.utf8[:_HEAD_BYTES])
        return [line.decode(errors="ignore").rstrip("\r\n") for line in islice(lines, _HEAD_LINE_COUNT)]


class SourceFile:
    """Content of an input file, loaded once and shared by all readers.

    Parameters
    ----------
    path : pathlib.Path
        A text file in UTF-8, UTF-16, UTF-32 or Windows-1252, or a workbook. It may be gzip-compressed.
    head_only : bool, default False
        Load only the first 256 KiB of uncompressed text, which suffices for format detection.
    encoding, separator, decimal : str or None, default None
        Text encoding, column separator and decimal mark. Each is detected if it is None.

    Attributes
    ----------
    checksum : str
        SHA-256 digest of the loaded bytes.
    content : bytes
        The loaded bytes after decompression.
    magic : bytes
        First 16 bytes of `content`.
    pages : list of TextPage
        One page for a text file, one per worksheet, or none for a binary file. Each has ``utf8``, its
        bytes, and ``head``, its first 200 lines. Pages are decoded on first access.
    """

    def __init__(
        self,
        path: Path,
        head_only: bool = False,
        *,
        encoding: str | None = None,
        separator: str | None = None,
        decimal: str | None = None,
    ) -> None:
        content = read_bytes(path, _HEAD_BYTES if head_only else None)
        if head_only and content.startswith((_ZIP_MAGIC, _XLS_MAGIC, _GZIP_MAGIC)):
            content = read_bytes(path)
        elif head_only and len(content) == _HEAD_BYTES:
            end = content.rfind(b"\n") + 1
            content = content[: end + (content[end : end + 1] == b"\0")]  # UTF-16's line break has two bytes
        self.path, self.encoding, self.separator, self.decimal = path, encoding, separator, decimal
        self.checksum = hashlib.sha256(content).hexdigest()
        if content.startswith(_GZIP_MAGIC):
            content = self._decompress_gzip(content)
        self.content, self.magic = content, content[:16]

    @cached_property
    def pages(self) -> list[TextPage]:
        if self.magic.startswith((EDF_MAGIC, HDF5_MAGIC)):
            return []
        if self.magic.startswith((_ZIP_MAGIC, _XLS_MAGIC)):
            return self._read_worksheets(self.content)
        try:
            utf8 = convert_to_utf8(
                self.content.decode(self.encoding).encode() if self.encoding else self.content
            )
        except UnicodeError as error:
            raise InputError(f'{self.path} is not in encoding = "{self.encoding}": {error}.') from None
        return [TextPage(utf8 if b"\n" in utf8 else utf8.replace(b"\r", b"\n"))]

    def _decompress_gzip(self, content: bytes) -> bytes:
        buffer = io.BytesIO()
        try:
            with gzip.open(io.BytesIO(content)) as stream:
                while chunk := stream.read1(1 << 20):
                    buffer.write(chunk)
                    self._check_expansion(buffer.tell(), len(content))
        except (OSError, EOFError, zlib.error) as error:
            raise InputError(f"{self.path} is a damaged or incomplete gzip file: {error}.") from None
        return buffer.getvalue()

    def _read_worksheets(self, content: bytes) -> list[TextPage]:
        try:
            if content.startswith(_ZIP_MAGIC):
                members = zipfile.ZipFile(io.BytesIO(content)).infolist()
                self._check_expansion(sum(member.file_size for member in members), len(content))
            workbook = fastexcel.read_excel(content)
            sheets = [
                workbook.load_sheet(name, header_row=None, skip_rows=0, dtypes="string").to_polars()
                for name in workbook.sheet_names
            ]
        except (fastexcel.FastExcelError, zipfile.BadZipFile) as error:
            cause = str(error).splitlines()[0]
            raise InputError(f"{self.path} is not a readable workbook: {cause}") from None
        texts = (sheet.write_csv(separator="\t", include_header=False) for sheet in sheets if sheet.width)
        return [TextPage(text.encode(), is_sheet=True) for text in texts]

    def _check_expansion(self, decompressed_size: int, compressed_size: int) -> None:
        limit = min(MAX_FILE_BYTES, max(256 << 20, 200 * compressed_size))
        if decompressed_size > limit:
            raise InputError(
                f"{self.path} decompresses to over {limit >> 20:,} MB, the limit for an archive of its size. "
                "Decompress it, or export one text file for each participant."
            )
