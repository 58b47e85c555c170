"""Stream uploads to their destination. FastAPI's `UploadFile` would spool them to an unencrypted file."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path, PureWindowsPath
from typing import Any, Protocol

from fastapi.concurrency import run_in_threadpool
from pathvalidate import sanitize_filename
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import MultipartParser, parse_options_header
from starlette.datastructures import FormData

from gazefold.exceptions import InputError
from gazefold.review_app.web.request_context import MAX_FORM_BYTES, RequestContext

_BATCH_BYTES = 1 << 20
_MAX_FIELD_COUNT = 10
_MAX_NAME_BYTES = 200


class Sink(Protocol):
    path: Path

    def write(self, content: bytes) -> None: ...
    def finish(self) -> None: ...
    def discard(self) -> None: ...


@dataclass
class ReceivedFile:
    name: str
    sink: Sink
    size: int = 0
    hasher: Any = field(default_factory=hashlib.sha256)


def sanitize_upload_name(client_name: str) -> str:
    """Make the name valid on every platform with minimal changes, because it can identify the stimulus."""
    base_name = PureWindowsPath(client_name).name
    # Truncated at the start, to preserve the suffix.
    base_name = base_name.encode()[-_MAX_NAME_BYTES:].decode(errors="ignore").rstrip(". ")
    return sanitize_filename(base_name, replacement_text="_") or "_"


class _MultipartHandler:
    """Callbacks of `MultipartParser`. The CSRF field must precede the first file."""

    def __init__(self, context: RequestContext, create_sink: Callable[[], Sink], max_file_count: int) -> None:
        self._context, self._create_sink, self._max_file_count = context, create_sink, max_file_count
        self.files: list[ReceivedFile] = []
        self.fields: dict[str, bytearray] = {}
        self.is_complete = False
        self._target: ReceivedFile | bytearray = bytearray()
        self._header = self._disposition = b""
        self._part_count = 0

    def on_part_begin(self) -> None:
        self._disposition, self._part_count = b"", self._part_count + 1
        if self._part_count > self._max_file_count + _MAX_FIELD_COUNT:
            raise InputError("The form has too many parts.")

    def on_header_begin(self) -> None:
        self._header = b""

    def on_header_field(self, data: bytes, start: int, end: int) -> None:
        self._header += data[start:end].lower()

    def on_header_value(self, data: bytes, start: int, end: int) -> None:
        if self._header == b"content-disposition":
            self._disposition += data[start:end]

    def on_headers_finished(self) -> None:
        options = parse_options_header(self._disposition)[1]
        if name := options.get(b"filename"):
            self.check_csrf()
            if len(self.files) >= self._max_file_count:
                raise InputError(f"There are too many files: the limit is {self._max_file_count}.")
            self._target = ReceivedFile(
                sanitize_upload_name(name.decode(errors="replace")), self._create_sink()
            )
            self.files.append(self._target)
        else:
            self._target = self.fields[options.get(b"name", b"").decode(errors="replace")] = bytearray()

    def on_part_data(self, data: bytes, start: int, end: int) -> None:
        content = data[start:end]
        if isinstance(self._target, ReceivedFile):
            self._target.sink.write(content)
            self._target.hasher.update(content)
            self._target.size += len(content)
        else:
            self._target += content
            if len(self._target) > MAX_FORM_BYTES:
                raise InputError("A field of the form is too long.")

    def on_part_end(self) -> None:
        if isinstance(self._target, ReceivedFile):
            if not self._target.size:
                raise InputError(f"{self._target.name} is empty.")
            self._target.sink.finish()

    def on_end(self) -> None:
        self.is_complete = True

    def check_csrf(self) -> None:
        self._context.check_csrf(self.fields.get("csrf", b"").decode(errors="replace"))


async def receive_files(
    context: RequestContext,
    create_sink: Callable[[], Sink],
    max_bytes: int,
    max_file_count: int,
    required: bool = True,
) -> list[ReceivedFile]:
    """Write all files to disk, or none on failure. The other fields are stored in `context.form`."""
    context.check_size(max_bytes + MAX_FORM_BYTES)
    handler = _MultipartHandler(context, create_sink, max_file_count)
    callbacks: Any = {name: getattr(handler, name) for name in dir(handler) if name.startswith("on_")}
    boundary = parse_options_header(context.request.headers.get("content-type"))[1].get(b"boundary", b"-")
    try:
        try:
            parser, batch = MultipartParser(boundary, callbacks), bytearray()
            async for chunk in context.request.stream():
                batch += chunk
                if len(batch) >= _BATCH_BYTES:
                    await run_in_threadpool(parser.write, bytes(batch))
                    batch.clear()
            # Parsing less than a batch takes less time than a thread's wait for a busy event loop.
            parser.write(bytes(batch))
        except FormParserError:
            handler.is_complete = False
        handler.check_csrf()
        if not handler.is_complete:
            raise InputError("The upload is incomplete. Send it again.")
        if required and not handler.files:
            raise InputError("Choose a file first.")
    except BaseException:
        for file in handler.files:
            file.sink.discard()
        raise
    context.form = FormData(
        [(name, value.decode(errors="replace")) for name, value in handler.fields.items()]
    )
    return handler.files
