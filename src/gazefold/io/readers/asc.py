"""Reader of the EyeLink ASC files that `edf2asc` writes.

Sample lines dominate a file, so Polars parses them in blocks and Python parses only the other lines.
"""

import re
from collections import Counter
from itertools import groupby

import numpy as np
import polars as pl

from gazefold.io.numbers import infer_decimal_mark
from gazefold.io.raw_recording import RawRecording, ReadOptions
from gazefold.io.readers.asc_log import RecordingBlock, parse_log
from gazefold.io.readers.base import Reader
from gazefold.io.readers.eyelink import TRACKER, EyeLinkData, build_recording
from gazefold.io.source_file import SourceFile, TextPage
from gazefold.io.table import read_csv_columns
from gazefold.io.truncation import TRUNCATED_LINE, strip_truncated_line

_SIGNATURE_LINE = re.compile(
    r'(?i)"?(\*\* (converted from|type: edf)|msg[\s;,]+\d|start[\s;,]+\d+.*(left|right)|efix [lr][\s;,]+\d)'
)
# A file with only samples is identified by its flag column, such as "..." or "I.C..".
_SAMPLE_WITH_FLAGS = re.compile(r"\d+(\.\d)?\t.*\t[.I][.C][.R]([.C][.R])?(\s|$)")
_SAMPLE = re.compile(rb"\d+(\.\d+)?(\t *(-?\d+\.\d|\.)){3}\s")
# A time, a position and a pupil size, with any separator, decimal mark and code for lost gaze.
_SAMPLE_FIELDS = re.compile(rb"(\d+)(?:[.,]\d+)?(?:[\s;,]+(?:-?[\d.]+(?:e[+-]?\d+)?|nan?)){3}", re.IGNORECASE)
_INTEGER = re.compile(rb"\d+")
_KEYWORD = re.compile(rb'"?(MSG|START|END|[SE](FIX|SACC|BLINK)|INPUT|BUTTON|PRESCALER)\b', re.IGNORECASE)
_SEPARATOR = re.compile(rb"(?m)^\d+(?:\.\d+|,\d(?=[\t;]))? *([\t;,]| (?= *[-.\d]))")


class AscReader(Reader):
    name = "EyeLink ASC"
    tracker = TRACKER
    detection_order = 20

    def can_read(self, file: SourceFile) -> bool:
        head = file.pages[0].head if file.pages else []
        return any(_SIGNATURE_LINE.match(line) for line in head[:40]) or (
            bool(head) and all(_SAMPLE_WITH_FLAGS.match(line) for line in head[:3])
        )

    def read(self, file: SourceFile, options: ReadOptions) -> RawRecording:
        return build_recording(parse_asc(file.pages[0]), file.path, options)


def parse_asc(page: TextPage) -> EyeLinkData:
    separator = (match[1].decode() if (match := _SEPARATOR.search(page.utf8)) else None) or "\t"
    content = _strip_truncated_record(page.utf8, separator)
    data = np.frombuffer(content, dtype=np.uint8)
    starts = np.r_[0, np.flatnonzero(data[:-1] == ord("\n")) + 1]
    ends = np.r_[starts[1:], len(content)]
    is_sample = (data[starts] >= ord("0")) & (data[starts] <= ord("9"))
    # SFIX, SSACC and SBLINK lines are redundant with the corresponding end lines.
    is_event_start = (data[starts] == ord("S")) & np.isin(data.take(starts + 1, mode="clip"), list(b"FSB"))
    log_indices = np.flatnonzero(~is_sample & ~is_event_start)
    bounds = zip(
        (log_indices + 1).tolist(), starts[log_indices].tolist(), ends[log_indices].tolist(), strict=True
    )
    log = parse_log(
        ((row, content[start:end].decode(errors="replace")) for row, start, end in bounds), separator
    )

    # Outside a recording block, a line that starts with a digit usually continues a message.
    is_recorded = np.zeros(len(starts), dtype=bool)
    for block in log.recordings:
        is_recorded[block.first_row : block.last_row] = True
    for line in np.flatnonzero(is_sample & ~is_recorded) if log.recordings else ():
        is_sample[line] = bool(_SAMPLE.match(content, starts[line]))
    for message_row, _, _ in log.messages:
        timestamp = _INTEGER.search(content, starts[message_row - 1])
        time = int(timestamp[0]) if timestamp else 0  # without the message's offset
        index = message_row  # rows are one-based, so this is the next line
        while index < len(starts) and _is_continuation(content[starts[index] : ends[index]], time):
            is_sample[index], index = False, index + 1

    parts, first = [], 0
    runs = [
        list(blocks)
        for _, blocks in groupby(log.recordings or [RecordingBlock(0, 0)], lambda block: block.eyes)
    ]
    for run, last in zip(runs, [*(run[0].first_row for run in runs[1:]), len(starts)], strict=True):
        lines, eyes, first = np.flatnonzero(is_sample[first:last]) + first, run[0].eyes, last
        if len(lines):
            breaks = np.flatnonzero(np.diff(lines) > 1)
            run_starts, run_ends = starts[lines[np.r_[0, breaks + 1]]], ends[lines[np.r_[breaks, -1]]]
            view = memoryview(content)
            text = b"".join(
                [view[start:end] for start, end in zip(run_starts.tolist(), run_ends.tolist(), strict=True)]
            )
            parts.append(_parse_samples(text, separator, eyes).hstack([pl.Series("row", lines + 1)]))
    samples = pl.concat(parts, how="diagonal") if parts else pl.DataFrame(schema={"time": pl.Float64})
    dropped = Counter(
        {TRUNCATED_LINE: int(len(content) < len(page.utf8)), "no time": samples["time"].null_count()}
    )
    return EyeLinkData(log, samples.drop_nulls("time") if dropped["no time"] else samples, dropped)


def _is_continuation(line: bytes, message_time: float) -> bool:
    """Return whether `line`, which follows a message, is a further line of its text."""
    if sample := _SAMPLE_FIELDS.match(line):
        return int(sample[1]) < message_time / 2
    return not _KEYWORD.match(line)


def _strip_truncated_record(content: bytes, separator: str) -> bytes:
    """Remove an unterminated last sample or event line if it has too few fields."""
    last_line = content[content.rfind(b"\n") + 1 :]
    if last_line[:1].isdigit():
        return strip_truncated_line(content, separator)
    return (
        content[: -len(last_line)]
        if last_line.upper().startswith((b"EF", b"ES", b"EB")) and len(last_line.split()) < 8
        else content
    )


def _parse_samples(text: bytes, separator: str, eyes: list[str]) -> pl.DataFrame:
    """Parse time, gaze and pupil. The velocity, resolution, input, flag and target columns are skipped."""
    if separator == " ":
        text, separator = re.sub(rb"[ \t]+", b"\t", text), "\t"
    first_lines = text[:4000].decode(errors="replace")
    eyes = eyes or (["left_", "right_"] if re.search(r"\t[.I][.CR]{4}\s", first_lines) else [""])
    names = ["time", *(eye + role for eye in eyes for role in ("x", "y", "pupil"))]
    csv_options = {"separator": separator, "quote_char": '"' if separator == "," else None}
    decimal_comma = (
        separator != "," and infer_decimal_mark(first_lines.replace("\n", separator).split(separator)) == ","
    )
    if b" " + separator.encode() in text[:4000] or b" \r" in text[:4000] or b" \n" in text[:4000]:
        text = text.replace(b" ", b"")
    # Lost gaze is ".", after any number of spaces.
    columns = read_csv_columns(
        text,
        dict.fromkeys(range(len(names)), pl.Float64),
        ignore_errors=True,
        decimal_comma=decimal_comma,
        **csv_options,
    )
    columns.columns = names
    return columns
