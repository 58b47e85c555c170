"""Reader of jsPsych data with the WebGazer extension, as JSON or as CSV with JSON cells."""

import io
import json
import re
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import Any

import numpy as np
import polars as pl

from gazefold.config.sources import GazeSource, Units
from gazefold.exceptions import InputError, format_quoted_list
from gazefold.io.raw_recording import RawRecording, ReadOptions
from gazefold.io.readers.areas import Area, label_areas
from gazefold.io.readers.base import Reader
from gazefold.io.readers.finalization import finalize_recording
from gazefold.io.readers.stimulus_names import MEDIA_SUFFIX
from gazefold.io.readers.units import parse_screen
from gazefold.io.segmentation import IDENTIFIER_COLUMNS
from gazefold.io.source_file import SourceFile
from gazefold.io.table import Table, find_table

_GAZE, _TARGETS = "webgazer_data", "webgazer_targets"
_NON_SPACE = re.compile(r"\S")
_JSON_START = re.compile(rb"\s*[\[{]")
# The first trials with gaze may lie beyond the loaded head of a file, but the calibration precedes them.
_SIGNATURE = re.compile(rb'"webgazer(_data|-init-camera|-calibrate)"')
_MEDIA_NAME = re.compile(rf"""([^\s"'/\\<>=(]+{MEDIA_SUFFIX})\b""", re.IGNORECASE)
_ID_FIELDS = ("participant_id", "participant", "subject_id", "subject", "prolific_pid")
_BUILTIN_FIELDS = {
    "trial_type", "trial_index", "time_elapsed", "internal_node_id", "plugin_version", "stimulus",
    _GAZE, _TARGETS, *_ID_FIELDS,
}  # fmt: skip

# Arbitrary JSON from the user's files.
type Trial = dict[str, Any]


class JsPsychReader(Reader):
    name = "jsPsych WebGazer data"
    tracker = "WebGazer"
    suffixes = (".json",)
    detection_order = 21

    def can_read(self, file: SourceFile) -> bool:
        if not file.pages:
            return False
        if _JSON_START.match(file.pages[0].utf8):
            return bool(_SIGNATURE.search(file.pages[0].utf8))
        return any(_GAZE in line for line in file.pages[0].head[:5]) and _find_csv_table(file) is not None

    def read(self, file: SourceFile, options: ReadOptions) -> RawRecording:
        try:
            all_trials = _parse_trials(file)
            trials = [trial for trial in all_trials if trial.get(_GAZE)]
            samples = [sample for trial in trials for sample in trial[_GAZE]]
            values = np.array([[sample[key] for sample in samples] for key in "txy"], dtype=float)
            areas = [list(_parse_targets(trial.get(_TARGETS) or {})) for trial in trials]
        except (
            ValueError,
            TypeError,
            KeyError,
            AttributeError,
            RecursionError,
            pl.exceptions.PolarsError,
        ) as error:
            raise InputError(
                f"{file.path} is not complete jsPsych data: {type(error).__name__}: {error}."
            ) from None
        ends = np.cumsum([len(trial[_GAZE]) for trial in trials], dtype=np.int64)
        starts = np.r_[0, ends][:-1]
        rows = pl.DataFrame(values, ["time", "x", "y"], orient="col", nan_to_null=True).with_row_index("row")
        identifiers, variables = _describe_trials(trials, options.settings, file)
        rows = rows.hstack(
            identifiers.with_row_index("block")[np.repeat(np.arange(len(trials)), ends - starts)]
        )
        if any(areas):
            rows = rows.with_columns(
                label_areas(values[1], values[2], list(zip(starts, ends, areas, strict=True)))
            )
        recording = RawRecording(self.tracker, "samples", rows, device="webcam")
        recording.variables = pl.DataFrame(variables | {"row": starts})
        window_sizes = {
            (trial.get("width"), trial.get("height"))
            for trial in all_trials
            if trial.get("trial_type") == "browser-check"
        }
        recording.screen = parse_screen(window_sizes)
        recording.dropped["no time"] = rows["time"].null_count()
        return finalize_recording(recording, rows.drop_nulls("time"), options, Units(position="px"), (0.0,))


def _find_csv_table(file: SourceFile) -> Table | None:
    return find_table(file, lambda table: _GAZE in table)


def _parse_trials(file: SourceFile) -> list[Trial]:
    content = file.pages[0].utf8
    if not _JSON_START.match(content) and (table := _find_csv_table(file)):
        rows = pl.read_csv(
            io.BytesIO(content), separator=table.separator, skip_lines=table.header_index, infer_schema=False
        )
        json_columns = [name for name in (_GAZE, _TARGETS) if name in rows]
        rows = rows.with_columns(pl.col(json_columns).replace(["", "NA"], None).fill_null("null"))
        return [row | {name: json.loads(row[name]) for name in json_columns} for row in rows.to_dicts()]
    # JATOS concatenates one JSON document per participant.
    text, decoder, index = content.decode(), json.JSONDecoder(), 0
    trials: list[Trial] = []
    while start := _NON_SPACE.search(text, index):
        document, index = decoder.raw_decode(text, start.start())
        trials += document if isinstance(document, list) else document.get("trials", [document])
    return trials


def _parse_targets(targets: dict[str, dict[str, float]] | list[dict[str, Any]]) -> Iterator[Area]:
    """Yield the bounding box of each target element. jsPsych 6 lists them, and later versions map them."""
    boxes = targets if isinstance(targets, dict) else {target["selector"]: target for target in targets}
    for selector, box in boxes.items():
        corners = np.array([[box["left"], box["top"]], [box["right"], box["bottom"]]], dtype=float)
        yield Area(selector.lstrip("#."), corners)


def _format_value(value: object) -> str | None:
    return None if value in (None, "") else value if isinstance(value, str) else json.dumps(value)


def _parse_stimulus(stimulus: str | None) -> str | None:
    """Return the names of the media files in a path or in HTML, or else the text."""
    if stimulus and not re.search("[<[]", stimulus):
        return PurePosixPath(stimulus).name if re.search(r"\.\w{3,4}$", stimulus) else stimulus
    return " + ".join(dict.fromkeys(_MEDIA_NAME.findall(stimulus or ""))) or None


def _describe_trials(
    trials: list[Trial], settings: GazeSource, file: SourceFile
) -> tuple[pl.DataFrame, dict[str, pl.Series]]:
    """Return the identifiers and the variables, with one row per trial."""
    fields = {
        name.casefold(): name for trial in trials for name, value in trial.items() if value not in (None, "")
    }

    def get_field(name: str) -> pl.Series:
        if trials and name.casefold() not in fields:
            raise InputError(
                f'{file.path} has no field "{name}" in its trials with gaze; they have '
                f"{format_quoted_list(fields.values(), 20, 'and')}."
            )
        return pl.Series(
            [_format_value(trial.get(fields[name.casefold()])) for trial in trials], dtype=pl.String
        )

    id_field = next((name for name in _ID_FIELDS if name in fields), "")
    defaults = {"participant": id_field, "trial": "trial_index", "stimulus": "stimulus"}
    identifiers = {role: get_field(name) for role, name in defaults.items() if name in fields}
    stimuli = identifiers.get("stimulus", [None] * len(trials))
    identifiers["stimulus"] = pl.Series(list(map(_parse_stimulus, stimuli)), dtype=pl.String)
    identifiers |= {
        role: get_field(name) for role, name in settings.columns.items() if role in IDENTIFIER_COLUMNS
    }
    variable_names = settings.variables
    if variable_names is None:
        variable_names = [name for key, name in fields.items() if key not in _BUILTIN_FIELDS]
    return pl.DataFrame(identifiers), {name: get_field(name) for name in variable_names}
