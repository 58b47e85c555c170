"""Segmentation of trials into epochs by messages and time windows."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from math import inf

import numpy as np
import polars as pl

from gazefold.config.analyses import AnalysisConfig
from gazefold.config.patterns import convert_pattern_to_regex
from gazefold.config.study import Study
from gazefold.core.cohort import TRIAL_KEY, Recordings
from gazefold.core.exclusions import Exclusion, ExclusionCode
from gazefold.exceptions import InputError
from gazefold.preprocessing.continuity import expand_row_spans, find_trial_spans, is_trial_start

OUTSIDE_EPOCHS_REASON = "outside the messages or the time window of [trials]"
_TIME_COLUMNS = {"samples": "time_ms", "fixations": "start_ms"}
Messages = list[tuple[float, str]]


@dataclass(frozen=True)
class _Epoch:
    """A time interval of the trials at the row indices `parent` to `last_parent` of the trials table."""

    parent: int
    last_parent: int
    onset_ms: float
    from_ms: float
    to_ms: float
    stimulus: str | None
    left_out: str | None = None
    # Whether the epoch began in an earlier trial of the export.
    is_continuation: bool = False


def find_pre_onset_ms(analyses: Sequence[AnalysisConfig]) -> float:
    """Return how long before a trial's onset the earliest baseline starts, or 0."""
    return max([0.0, *(-analysis.baseline_ms[0] for analysis in analyses if analysis.baseline_ms)])


def add_trial_onsets(recordings: Recordings) -> Recordings:
    """Add `onset_ms`, the time of each trial's first row and the origin of windows and dynamic AOIs."""
    return replace(
        recordings, trials=recordings.get_trials().with_columns(onset_ms=_find_trial_extents(recordings)[0])
    )


def _find_trial_extents(recordings: Recordings) -> tuple[pl.Series, pl.Series]:
    """Return the start times of each trial's first and last rows."""
    trials = recordings.get_trials()
    first_ms, last_ms = np.full((2, trials.height), np.nan)
    for name, time_column in reversed(_TIME_COLUMNS.items()):
        if (table := getattr(recordings, name)) is not None:
            first_rows, rows = find_trial_spans(table, trials)
            has_rows = rows > 0
            first_ms[has_rows], last_ms[has_rows] = (
                table[time_column].gather(indices[has_rows]).to_numpy()
                for indices in (first_rows, first_rows + rows - 1)
            )
    return pl.Series(first_ms, nan_to_null=True), pl.Series(last_ms, nan_to_null=True)


def _find_continuations(recordings: Recordings) -> pl.Series:
    """Return whether each trial follows the one before it in the same file and on the same clock."""
    first_ms, last_ms = _find_trial_extents(recordings)
    is_same_file = pl.struct("participant", "visit", "file").rle_id().diff() == 0
    return (
        recordings.get_trials()
        .select(is_same_file & (first_ms >= last_ms.shift()))
        .to_series()
        .fill_null(False)
    )


def extract_epochs(
    recordings: Recordings, study: Study, keep_all: bool
) -> tuple[Recordings, list[Exclusion]]:
    """Replace the trials with their epochs, cut to the time windows. Numbers do not depend on the windows.

    `keep_all` appends all other rows as further trials. The column `remainder_of` then gives the number of
    the trial from which a window cut them.
    """
    trials = recordings.get_trials()
    if trials["onset_ms"].has_nulls():
        file = trials.filter(pl.col("onset_ms").is_null())["file"][0]
        raise InputError(f"{study.path}: [trials] requires fixation start times, but {file} has none.")
    is_continuation = _find_continuations(recordings)
    parts = list(_iter_epoch_parts(recordings, study, is_continuation))
    epochs = _join_epoch_parts(parts) + (_find_remainders(parts, trials) if keep_all else [])
    schema = dict(
        zip(
            _Epoch.__annotations__,
            (pl.Int64, pl.Int64, *[pl.Float64] * 3, pl.String, pl.String, pl.Boolean),
            strict=True,
        )
    )
    epoch_table = pl.DataFrame([vars(epoch) for epoch in epochs], schema)
    epoch_table = epoch_table.hstack(trials.select("participant", "visit")[epoch_table["parent"]])
    epoch_table = epoch_table.sort(
        "participant", "visit", pl.col("left_out").is_not_null(), "parent", "from_ms"
    )
    number = pl.int_range(1, pl.len() + 1, dtype=pl.Int32).over("participant", "visit")
    epoch_table = _drop_empty_epochs(epoch_table, recordings).with_columns(trial=number)
    before, inside, after = _split_at_windows(epoch_table, study)
    inside = _drop_empty_epochs(inside, recordings)
    if keep_all:
        # The numbers of these temporary trials follow all others.
        outside = _drop_empty_epochs(pl.concat([before, after]), recordings).with_columns(
            remainder_of="trial", trial=number + epoch_table.height, left_out=pl.lit(OUTSIDE_EPOCHS_REASON)
        )
        inside = (
            pl.concat([inside, outside], how="diagonal_relaxed").cast({"trial": pl.Int32}).sort(TRIAL_KEY)
        )
    tables = {
        name: _gather_epoch_rows(table, trials, inside) for name, table in recordings.get_row_tables().items()
    }
    lead_ms = find_pre_onset_ms(study.analyses)
    if not keep_all and recordings.samples is not None and (before.height or lead_ms):
        # A baseline may lie in an earlier trial of the export, such as a fixation cross.
        first_parents = (~is_continuation).arg_true().gather((~is_continuation).cum_sum() - 1)
        before = inside.with_columns(
            parent=first_parents.gather(inside["parent"]),
            from_ms=pl.col("onset_ms") - lead_ms,
            to_ms="from_ms",
        )
        tables["pre_window_samples"] = _gather_epoch_rows(recordings.samples, trials, before)
    epoch_columns = ["trial", "stimulus", "onset_ms", *(["left_out", "remainder_of"] if keep_all else [])]
    tables["trials"] = trials[inside["parent"]].with_columns(inside[epoch_columns])
    epoched = replace(recordings, **tables)
    return epoched, [] if keep_all else _count_exclusions(recordings, epoched, inside)


def _drop_empty_epochs(epoch_table: pl.DataFrame, recordings: Recordings) -> pl.DataFrame:
    tables = (table for table in (recordings.samples, recordings.fixations) if table is not None)
    row_counts = [_find_epoch_spans(table, recordings.get_trials(), epoch_table)[1] for table in tables]
    return epoch_table.filter(pl.Series(np.sum(row_counts, axis=0) > 0))


def _split_at_windows(epoch_table: pl.DataFrame, study: Study) -> list[pl.DataFrame]:
    """Return the parts of the epochs before, inside and after their windows, without parts of length 0."""
    windows = {
        name: study.trials.get_window(name, name and study.stimuli.rename_stimulus(name)) or (0.0, inf)
        for name in epoch_table["stimulus"].unique()
    }
    offsets = np.array(
        [
            (-inf, inf) if reason else windows[name]
            for name, reason in epoch_table["stimulus", "left_out"].rows()
        ]
    ).reshape(-1, 2)
    onsets, starts, ends = epoch_table["onset_ms", "from_ms", "to_ms"].to_numpy().reshape(-1, 3).T
    edges = [starts, *np.clip(onsets + offsets.T, starts, ends), ends]
    return [
        epoch_table.with_columns(from_ms=from_ms, to_ms=to_ms).filter(pl.Series(from_ms < to_ms))
        for from_ms, to_ms in pairwise(edges)
    ]


def _iter_epoch_parts(recordings: Recordings, study: Study, is_continuation: pl.Series) -> Iterator[_Epoch]:
    """Yield the part of each epoch that lies in each of the export's trials."""
    trials, settings = recordings.get_trials(), study.trials
    starts, ends, names = (
        _match_messages(recordings, patterns)
        for patterns in (settings.start, settings.end, settings.stimulus)
    )
    open_epoch: tuple[float, str] | None = None
    columns = trials.select(*TRIAL_KEY, "stimulus", "onset_ms").iter_rows()
    for parent, (participant_id, visit, trial, exported_stimulus, first_ms) in enumerate(columns):
        key = participant_id, visit, trial
        trial_onsets = starts.get(key, []) if settings.start else [(first_ms, "")]
        # An epoch continues across the export's trial boundaries until its end message.
        onsets = [open_epoch, *trial_onsets] if open_epoch and is_continuation[parent] else trial_onsets
        first_onset_ms, open_epoch = (trial_onsets or onsets or [(first_ms, "")])[0][0], None
        for index, (onset, captured_stimulus) in enumerate(onsets):
            end_ms = onsets[index + 1][0] if index + 1 < len(onsets) else inf
            end_ms = min([end_ms, *(time for time, _ in ends.get(key, []) if time > onset)])
            name = captured_stimulus or _find_stimulus_name(names.get(key, []), first_onset_ms, onset)
            if end_ms == inf and settings.start and settings.end:
                open_epoch = onset, name or ""
            if onset < end_ms:
                is_later_part = index < len(onsets) - len(trial_onsets)
                yield _Epoch(
                    parent, parent, onset, onset, end_ms, name or exported_stimulus, None, is_later_part
                )


def _join_epoch_parts(parts: list[_Epoch]) -> list[_Epoch]:
    """Join the parts of one epoch. A part with another stimulus stays a trial, as it has other AOIs."""
    epochs: list[_Epoch] = []
    for part in parts:
        if epochs and part.is_continuation and part.stimulus in (epochs[-1].stimulus, None):
            epochs[-1] = replace(epochs[-1], last_parent=part.parent, to_ms=part.to_ms)
        else:
            epochs.append(part)
    return epochs


def _match_messages(recordings: Recordings, patterns: list[str]) -> dict[tuple, Messages]:
    """Return the time and captured stimulus name of the matching messages, by trial key."""
    messages_by_trial: dict[tuple, Messages] = {}
    if patterns and recordings.messages is not None:
        expressions = list(map(convert_pattern_to_regex, patterns))
        matching_messages = recordings.messages.filter(
            pl.any_horizontal(pl.col("text").str.contains(e) for e in expressions)
        )
        for *key, time, text in matching_messages.select(*TRIAL_KEY, "time_ms", "text").iter_rows():
            if match := next(filter(None, (re.match(expression, text) for expression in expressions)), None):
                messages_by_trial.setdefault(tuple(key), []).append(
                    (time, match.groupdict().get("stimulus", ""))
                )
    return messages_by_trial


def _find_stimulus_name(names: Messages, first_onset_ms: float, onset_ms: float) -> str | None:
    """Return an epoch's stimulus. The first message determines whether names precede or follow onsets."""
    if names and names[0][0] <= first_onset_ms:
        return next((name for time, name in reversed(names) if time <= onset_ms), None)
    return next((name for time, name in names if time >= onset_ms), None)


def _find_remainders(epochs: list[_Epoch], trials: pl.DataFrame) -> list[_Epoch]:
    edges: list[list[float]] = [[] for _ in range(trials.height)]
    for epoch in epochs:
        edges[epoch.parent] += [epoch.from_ms, epoch.to_ms]
    return [
        _Epoch(parent, parent, max(start, onset), start, stop, None, OUTSIDE_EPOCHS_REASON)
        for parent, (inner, onset) in enumerate(zip(edges, trials["onset_ms"], strict=True))
        for start, stop in zip([-inf, *inner[1::2]], [*inner[::2], inf], strict=True)
        if start < stop
    ]


def _find_epoch_spans(
    table: pl.DataFrame, trials: pl.DataFrame, epoch_table: pl.DataFrame
) -> tuple[np.ndarray, np.ndarray]:
    """Return each epoch's first row and row count. A fixation belongs to every epoch that it overlaps."""
    offsets = np.cumulative_sum(find_trial_spans(table, trials)[1], include_initial=True)
    starts = table["time_ms" if "time_ms" in table.columns else "start_ms"].to_numpy()
    ends = starts
    if "duration_ms" in table.columns:
        ends = np.nextafter(starts + table["duration_ms"].to_numpy(), -inf)
    spans = np.zeros((2, epoch_table.height), dtype=int)
    epochs = epoch_table["parent", "last_parent", "from_ms", "to_ms"].iter_rows()
    for index, (parent, last_parent, from_ms, to_ms) in enumerate(epochs):
        trial_span = slice(offsets[parent], offsets[last_parent + 1])
        low, high = ends[trial_span].searchsorted(from_ms), starts[trial_span].searchsorted(to_ms)
        spans[:, index] = trial_span.start + low, max(high - low, 0)
    return spans[0], spans[1]


def _gather_epoch_rows(table: pl.DataFrame, trials: pl.DataFrame, epoch_table: pl.DataFrame) -> pl.DataFrame:
    first_rows, row_counts = _find_epoch_spans(table, trials, epoch_table)
    epoch = np.repeat(np.arange(epoch_table.height), row_counts)
    table = table[expand_row_spans(first_rows, row_counts)].with_columns(
        epoch_table["trial", "stimulus"][epoch]
    )
    if "duration_ms" not in table.columns:
        return table
    start = pl.col("start_ms").clip(lower_bound=epoch_table["from_ms"].gather(epoch))
    end = (pl.col("start_ms") + pl.col("duration_ms")).clip(upper_bound=epoch_table["to_ms"].gather(epoch))
    return table.with_columns(
        start_ms=start, duration_ms=end - start, after_saccade=pl.col("after_saccade") & ~is_trial_start()
    )


def _count_exclusions(before: Recordings, after: Recordings, epoch_table: pl.DataFrame) -> list[Exclusion]:
    first, last = epoch_table["parent"].to_numpy(), epoch_table["last_parent"].to_numpy()
    used_trials = expand_row_spans(first, last - first + 1)
    dropped_trial_counts = Counter(np.delete(before.get_trials()["participant"].to_numpy(), used_trials))
    name = "fixations" if before.samples is None else "samples"
    input_counts, output_counts = (
        Counter(dict(getattr(r, name)["participant"].value_counts().rows())) for r in (before, after)
    )
    return [
        *(
            Exclusion("trial", OUTSIDE_EPOCHS_REASON, count, participant_id, code=ExclusionCode.OUTSIDE_EPOCH)
            for participant_id, count in dropped_trial_counts.items()
        ),
        *(
            Exclusion("row", OUTSIDE_EPOCHS_REASON, count, participant_id, code=ExclusionCode.OUTSIDE_EPOCH)
            for participant_id, count in sorted((input_counts - output_counts).items())
        ),
    ]
