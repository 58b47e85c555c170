"""Trials of an EyeLink recording, as Data Viewer defines them: boundaries, variables, media and AOIs."""

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import PureWindowsPath

from gazefold.io.readers.asc_log import AscLog, unquote_text

_MEDIA_MESSAGE = re.compile(
    r"!V +(?:IMGLOAD +\w+|VFRAME(?: +-?[\d.]+){3}) +(.+?\.\w{3,4})(?: +-?[\d.]+)*$", re.IGNORECASE
)
_DATA_VIEWER_MESSAGE = re.compile(r"(?:!V +)?(TRIAL_VAR(?:_LABELS|_DATA)?|IAREA)\s+(.*)", re.IGNORECASE)
_WORD = re.compile(r'"[^"]*"|\S+')


@dataclass
class AscTrial:
    first_row: int
    name: str | None
    variables: dict[str, str] = field(default_factory=dict)
    # The time, in ms, at which each image or video file was first shown.
    media_onsets: list[tuple[float, str]] = field(default_factory=list)
    # The arguments of each `!V IAREA` message.
    area_definitions: list[str] = field(default_factory=list)


def parse_trials(log: AscLog) -> list[AscTrial]:
    """Start a trial at each `TRIALID`, or at each block if there is none. The first trial precedes them."""
    starts = _find_trial_ids(log) or {
        block.first_row: str(number) for number, block in enumerate(log.recordings, start=1)
    }
    trials = [AscTrial(0, None), *(AscTrial(row, name or None) for row, name in starts.items())]
    first_rows = list(starts)
    entries = defaultdict(list)
    for row, time, kind, name, value in _iter_trial_entries(log):
        entries[kind, name].append((bisect_right(first_rows, row), time, value))
    for (kind, name), values in entries.items():
        # Some scripts describe each trial just before they start it.
        is_leading = values[0][0] == 0 and values[-1][0] == len(first_rows) - 1
        for trial_index, time, value in values:
            trial = trials[trial_index + is_leading]
            if kind == "variable":
                trial.variables[name] = value
            elif kind == "area":
                trial.area_definitions.append(value)
            elif not trial.media_onsets or trial.media_onsets[-1][1] != value:
                trial.media_onsets.append((time, value))
    return trials


def _find_trial_ids(log: AscLog) -> dict[int, str]:
    return {row: text[7:].strip() for row, _, text in log.messages if text.upper().startswith("TRIALID")}


def _iter_trial_entries(log: AscLog) -> Iterator[tuple[int, float, str, str, str]]:
    """Yield the row, time, kind, variable name and value of each message that describes a trial."""
    labels: list[str] = []
    for row, time, text in log.messages:
        if media := _MEDIA_MESSAGE.match(text):
            yield row, time, "media", "", PureWindowsPath(media[1]).name
        elif message := _DATA_VIEWER_MESSAGE.match(text):
            match message[1].upper(), message[2].split(maxsplit=1):
                case "IAREA", _:
                    yield row, time, "area", "", message[2]
                case "TRIAL_VAR_LABELS", _:
                    labels = _WORD.findall(message[2])
                case "TRIAL_VAR_DATA", _:
                    for label, value in zip(labels, _WORD.findall(message[2]), strict=False):
                        yield row, time, "variable", unquote_text(label), unquote_text(value)
                case "TRIAL_VAR", [name, value]:
                    yield row, time, "variable", name, unquote_text(value)


def find_intertrial_spans(log: AscLog) -> list[tuple[int, int]]:
    """Return the rows from each `TRIAL_RESULT` to the next `TRIALID`, or to a block that has none."""
    trial_rows = list(_find_trial_ids(log))
    unlabeled_blocks = (
        block.first_row
        for block in log.recordings
        if bisect_left(trial_rows, block.first_row) == bisect_left(trial_rows, block.last_row)
    )
    resume_rows = sorted([*trial_rows, *unlabeled_blocks, 1 << 62])
    # A script may write several results; the last one ends the trial.
    end_rows = {
        resume_rows[bisect_right(resume_rows, row)]: row
        for row, _, text in log.messages
        if text.upper().startswith("TRIAL_RESULT") and row > resume_rows[0]
    }
    return [(end_row, resume_row) for resume_row, end_row in end_rows.items()]
