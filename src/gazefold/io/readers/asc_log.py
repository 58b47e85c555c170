"""Parsing of the non-sample lines of an ASC file: recording blocks, events and messages."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from statistics import fmean

import polars as pl

from gazefold.config.sources import Screen

_EVENT_KEYWORDS = {"EFIX": "fixation", "ESACC": "saccade", "EBLINK": "blink"}
_EVENT_SCHEMA = {"row": pl.Int64, "event": pl.String, "eye": pl.String} | dict.fromkeys(
    ("start", "end", "duration", "x", "y", "pupil"), pl.Float64
)
# An integer before the text is an offset, in ms, to subtract from the timestamp.
_MESSAGE = re.compile(
    r"\W*MSG[\s;,]+(\d+(?:\.\d+)?)(?:,\d(?=\s))?[\s;,]*(?:([+-]?\d+) +(?=\S))?(.*)", re.IGNORECASE
)
_CALIBRATION_PREFIXES = ("!CAL", "VALIDATE")
_VALIDATION = re.compile(r"!CAL VALIDATION .*\b(LEFT|RIGHT)\b.*ERROR +(\d+\.\d+) avg", re.IGNORECASE)


@dataclass
class RecordingBlock:
    """The lines from a `START` line to its `END` line."""

    first_row: int
    last_row: int
    eyes: list[str] = field(default_factory=list)
    # The mean error of these eyes in their latest validation.
    calibration_error_deg: float | None = None


@dataclass
class AscLog:
    recordings: list[RecordingBlock] = field(default_factory=list)
    messages: list[tuple[int, float, str]] = field(default_factory=list)
    screen: Screen = field(default_factory=Screen)
    # The screen's top left corner in the file's coordinates.
    origin: tuple[float, float] = (0, 0)
    y_points_up: bool = False
    # False for positions relative to the head or the camera.
    has_screen_samples: bool = True
    has_screen_events: bool = True
    # Whether the current block's fixations list a head-referenced position before the screen position.
    has_href_events: bool = False
    validation_errors: dict[str, float] = field(default_factory=dict)
    rate_hz: float | None = None
    event_cells: list[list[object]] = field(default_factory=list)

    def build_event_table(self) -> pl.DataFrame:
        """Return one row per event and eye. Only fixations have `x`, `y` and `pupil`."""
        text = pl.DataFrame(self.event_cells, dict.fromkeys(_EVENT_SCHEMA, pl.String), orient="row")
        numbers = pl.exclude("event", "eye").str.replace(",", ".", literal=True)
        return text.with_columns(numbers).cast(_EVENT_SCHEMA, strict=False).drop_nulls(["start", "end"])  # type: ignore[arg-type]


def parse_log(lines: Iterable[tuple[int, str]], separator: str) -> AscLog:
    """Parse (row number, text) pairs. `separator` is a tab unless a spreadsheet resaved the file."""
    log = AscLog()
    for row, line in lines:
        words = line.replace(separator, " ").replace('"', "").split()
        keyword = words[0].upper() if words else ""
        if keyword in _EVENT_KEYWORDS and len(words) >= 5:
            position = words[5:8] if keyword == "EFIX" else []
            if position and log.has_href_events:
                log.has_screen_events &= len(words) >= 11
                position = words[8:11] if len(words) >= 11 else position
            cells = [str(row), _EVENT_KEYWORDS[keyword], words[1].upper(), *words[2:5], *position]
            log.event_cells.append([*cells, *[None] * (len(_EVENT_SCHEMA) - len(cells))])
        elif keyword == "MSG" and (message := _MESSAGE.match(line)):
            text = unquote_text(message[3].rstrip(f"\r\n\t {separator}"))
            if text and not text.startswith(_CALIBRATION_PREFIXES):
                log.messages.append((row, float(message[1]) - int(message[2] or 0), text))
            elif validation := _VALIDATION.match(text):
                log.validation_errors[f"{validation[1].lower()}_"] = float(validation[2])
        elif keyword in ("START", "END", "SAMPLES", "EVENTS"):
            _update_recording_block(log, row, keyword, [word.upper() for word in words])
    _assign_screen(log)
    return log


def unquote_text(text: str) -> str:
    return text[1:-1].replace('""', '"') if len(text) > 1 and text[0] == text[-1] == '"' else text


def _update_recording_block(log: AscLog, row: int, keyword: str, words: list[str]) -> None:
    eyes = [f"{side.lower()}_" for side in ("LEFT", "RIGHT") if side in words]
    if keyword == "START" and eyes:
        if log.recordings:
            log.recordings[-1].last_row = min(log.recordings[-1].last_row, row)
        errors = [log.validation_errors[eye] for eye in eyes if eye in log.validation_errors]
        log.recordings.append(RecordingBlock(row, 1 << 62, eyes, fmean(errors) if errors else None))
    elif keyword == "END" and log.recordings:
        log.recordings[-1].last_row = row
    elif keyword in ("SAMPLES", "EVENTS") and log.recordings:
        if keyword == "EVENTS":
            log.has_href_events = "HREF" in words
        else:
            log.has_screen_samples &= "HREF" not in words and "PUPIL" not in words
            log.recordings[-1].eyes = eyes or log.recordings[-1].eyes
        if rate := re.search(r"RATE (\d+)", " ".join(words)):
            log.rate_hz = float(rate[1])


def _assign_screen(log: AscLog) -> None:
    """Parse `GAZE_COORDS`, else `DISPLAY_COORDS`. Both give the first and last pixel, inclusive."""
    for keyword in ("GAZE_COORDS", "DISPLAY_COORDS"):
        for _, _, text in log.messages:
            bounds = re.findall(r"-?\d+(?:\.\d+)?", text) if text.upper().startswith(keyword) else []
            if len(bounds) == 4:
                left, top, right, bottom = map(float, bounds)
                # Some programs write the size instead of the last pixel; rounding up to even handles both.
                width, height = (
                    round(span) + round(span) % 2 for span in (abs(right - left), abs(bottom - top))
                )
                if width and height:
                    log.screen, log.origin = Screen(size_px=(width, height)), (left, top)
                    log.y_points_up = top > bottom
                    return
