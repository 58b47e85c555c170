"""The applicability domain: the range of a model's training data, outside which it refuses to score."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import chain
from typing import Any

import polars as pl
from pydantic import ConfigDict, Field

from gazefold.config.base import ConfigTable
from gazefold.core.cohort import Cohort, Recordings
from gazefold.exceptions import format_quoted_list
from gazefold.features.extraction import average_measures
from gazefold.methods._coverage import MIN_CLASS_COVERAGE
from gazefold.persistence.descriptors import iter_observations
from gazefold.persistence.display import Display, list_displays
from gazefold.persistence.face_check import FaceTemplate, check_faces, estimate_face_template
from gazefold.persistence.input_ranges import check_input_ranges, estimate_input_ranges
from gazefold.preprocessing.quality import compute_participant_quality

_MIN_FIXATION_COUNT = 5
# Lower and upper bound on `max_lost_share`.
_LOST_SHARE_BOUNDS = (0.5, 0.9)
_RATE_TOLERANCE = 1.25
_MAJORITY_SHARE, _REQUIRED_MEASURE_SHARE = 0.5, 0.95
_MEASURE_TITLES = {
    "pupil_mm": "pupil size in mm",
    "pupil_au": "pupil size in the tracker's units",
    "aoi": "AOIs",
}
_DATA_KIND_TITLES = {
    "samples": "raw gaze",
    "fixations": "fixations",
    "images": "scanpath images",
    "faces": "photographs",
    "measures": "a table of measures",
}


class ApplicabilityDomain(ConfigTable):
    """Limits estimated from the training cohort. A limit that is None or empty is not checked."""

    model_config = ConfigDict(serialize_by_alias=True, validate_by_name=True)

    kinds: list[str]
    # Optional fixation columns that at least 95% of the participants had.
    measures: list[str] = []
    min_fixation_count: int = Field(0, alias="least_fixations")
    max_lost_share: float | None = Field(None, alias="most_lost_share")
    stimuli: list[str] = []
    min_stimulus_count: int = Field(0, alias="least_stimuli")
    position_units: list[str] = []
    screens_px: list[tuple[float, float]] = []
    # Bounding box of the central 99% of fixation positions: left, top, right, bottom.
    extent: tuple[float, float, float, float] | None = None
    rate_hz: tuple[float, float] | None = None
    age: tuple[float, float] | None = None
    # The most frequent display is first. Gaze from any other display is converted to it.
    displays: list[Display] = []
    devices: list[str] = []
    # The accepted range of each descriptor of the input.
    input_ranges: dict[str, tuple[float, float]] = {}
    face_template: FaceTemplate | None = None
    # The columns of `[[measures]]` that most participants had, and whether most also had recordings.
    required_scores: list[str] = []
    requires_recordings: bool = False


def estimate_applicability_domain(cohort: Cohort) -> ApplicabilityDomain:
    recordings = cohort.recordings
    quality = compute_participant_quality(recordings)
    participant_recordings = recordings.split_by_participant().values()
    values: dict[str, Any] = {
        "kinds": sorted(
            {kind for recording in participant_recordings for kind in list_data_kinds(recording)}
        ),
        "input_ranges": estimate_input_ranges(
            chain.from_iterable(map(iter_observations, participant_recordings)), len(participant_recordings)
        ),
        "face_template": None if recordings.faces is None else estimate_face_template(recordings.faces),
        "age": _compute_range(cohort.participants["age"]),
    }
    if (fixations := recordings.fixations) is not None:
        values["min_fixation_count"] = max(_MIN_FIXATION_COUNT, _compute_minimum_count(quality["fixations"]))
        (left, right), (top, bottom) = (fixations[axis].quantile([0.005, 0.995]) for axis in ("x_px", "y_px"))
        availability = fixations.group_by("participant").agg(pl.col(_list_measures(fixations)).count() > 0)
        values["measures"] = [
            column.name
            for column in availability.drop("participant")
            if column.sum() >= _REQUIRED_MEASURE_SHARE * availability.height
        ]
        values["extent"] = (left, top, right, bottom)
    if recordings.measures is not None:
        min_count = MIN_CLASS_COVERAGE * len(participant_recordings)
        score_counts = Counter(
            name for recording in participant_recordings for name in average_measures(recording)
        )
        values["required_scores"] = [name for name, count in score_counts.items() if count >= min_count]
        recorded_count = sum(
            list_data_kinds(recording) != ["measures"] for recording in participant_recordings
        )
        values["requires_recordings"] = recorded_count >= min_count
    if "lost_share" in quality and (upper_percentile := quality["lost_share"].quantile(0.95)) is not None:
        values["max_lost_share"] = sorted([*_LOST_SHARE_BOUNDS, upper_percentile + 0.1])[1]
        values["rate_hz"] = _compute_range(quality["rate_hz"])
    if (trials := recordings.trials) is not None:
        values["position_units"] = trials["position_unit"].unique().sort().to_list()
        values["displays"], values["devices"] = list_displays(trials), sorted(_list_devices(trials))
        values["screens_px"] = sorted(_list_screen_sizes(trials))
        # A stimulus name that only one participant has may contain their ID, so it is not stored.
        shared_trials = trials.drop_nulls("stimulus").filter(
            pl.col("participant").n_unique().over("stimulus") > 1
        )
        if shared_trials.height >= _MAJORITY_SHARE * trials.height:
            values["stimuli"] = shared_trials["stimulus"].unique().sort().to_list()
            values["min_stimulus_count"] = _compute_minimum_count(
                shared_trials.group_by("participant").agg(pl.n_unique("stimulus"))["stimulus"]
            )
    return ApplicabilityDomain(**values)


def list_data_kinds(recordings: Recordings) -> list[str]:
    tables = recordings.get_tables()
    return [
        kind
        for kind in _DATA_KIND_TITLES
        if kind in tables and not (kind == "fixations" and "samples" in tables)
    ]


def _list_measures(fixations: pl.DataFrame) -> list[str]:
    return [name for name in _MEASURE_TITLES if name in fixations and fixations[name].count()]


def _compute_range(values: pl.Series) -> tuple[Any, Any] | None:
    return (values.min(), values.max()) if values.count() else None


def _compute_minimum_count(counts: pl.Series) -> int:
    """Return half of the 5th percentile of `counts`, rounded up."""
    return math.ceil((counts.quantile(0.05) or 0) / 2)


def _list_screen_sizes(trials: pl.DataFrame) -> set[tuple[float, float]]:
    widths, heights = (_list_stated_sides(trials, side) for side in ("width", "height"))
    return {size for size in zip(widths, heights, strict=True) if None not in size}


def _list_stated_sides(trials: pl.DataFrame, side: str) -> list[float]:
    """Return each trial's screen `side` as its export states it, or else as it was read."""
    assumed = trials[f"screen_{side}_px"]
    stated = trials.get_column(f"stated_{side}_px", default=assumed)
    return [first or second for first, second in zip(stated.to_list(), assumed.to_list(), strict=True)]


def _list_devices(trials: pl.DataFrame) -> set[str]:
    return {device or "screen" for device in trials.get_column("device", default=pl.Series([None])).to_list()}


def has_overridden_screen(domain: ApplicabilityDomain, recordings: Recordings) -> bool:
    """Return whether an export states a screen that is neither the model's nor the one it was read with."""
    if (trials := recordings.trials) is None:
        return False
    assumed_sizes = {display.size_px for display in list_displays(trials)}
    return bool(_list_screen_sizes(trials) - assumed_sizes - set(domain.screens_px))


def find_domain_violations(
    domain: ApplicabilityDomain, recordings: Recordings, quality: Mapping[str, Any], age: float | None = None
) -> list[str]:
    """Return one message for each limit of `domain` that a participant's data violate.

    `quality` is the participant's row of `compute_participant_quality`.
    """
    violations = []
    kinds = list_data_kinds(recordings)
    if not set(kinds) & set(domain.kinds):
        actual, expected = (
            " and ".join(_DATA_KIND_TITLES[kind] for kind in group) for group in (kinds, domain.kinds)
        )
        violations.append(
            f"The model learned from {expected}, and these data hold {actual or 'nothing usable'}."
        )
    elif missing_scores := [
        name for name in domain.required_scores if name not in average_measures(recordings)
    ]:
        names = format_quoted_list(missing_scores, conjunction="and")
        violations.append(f"The model learned from the measure(s) {names}, which these data lack.")
    elif domain.requires_recordings and kinds == ["measures"]:
        violations.append("The model learned from recordings as well as measures, and these data have none.")
    if recordings.trials is not None:
        violations += _check_recording_setup(domain, recordings.trials)
        violations += _check_gaze_quality(domain, recordings, quality)
    if recordings.fixations is not None and not violations:
        missing_measures = (
            name for name in domain.measures if name not in _list_measures(recordings.fixations)
        )
        violations += (
            f"The model learned from data with {_MEASURE_TITLES[name]}, which these lack."
            for name in missing_measures
        )
    if not violations:
        violations += check_input_ranges(domain.input_ranges, iter_observations(recordings))
        if domain.face_template and recordings.faces is not None:
            violations += check_faces(domain.face_template, recordings.faces)
    if age is not None and domain.age and not domain.age[0] <= age <= domain.age[1]:
        violations.append(
            f"The age, {age:g}, is outside the training cohort's {domain.age[0]:g} to {domain.age[1]:g}."
        )
    return violations


def _check_recording_setup(domain: ApplicabilityDomain, trials: pl.DataFrame) -> Iterator[str]:
    if domain.stimuli:
        known_stimuli = set(domain.stimuli)
        matching_stimuli = [name for name in trials["stimulus"].to_list() if name in known_stimuli]
        if len(matching_stimuli) < _MAJORITY_SHARE * trials.height:
            unknown_stimuli = trials["stimulus"].drop_nulls().unique().sort().to_list()
            unknown_stimuli = [name for name in unknown_stimuli if name not in domain.stimuli]
            actual = format_quoted_list(unknown_stimuli, 3, "and") or "no names"
            yield (
                f"The stimuli are not the model's: these data have {actual}, "
                f"and it learned from {format_quoted_list(domain.stimuli, 3, 'and')}."
            )
        elif (stimulus_count := len(set(matching_stimuli))) < domain.min_stimulus_count:
            yield (
                f"Only {stimulus_count} of the model's stimuli were recorded; "
                f"it needs {domain.min_stimulus_count}."
            )
    if domain.position_units and (units := set(trials["position_unit"]) - set(domain.position_units)):
        actual, expected = format_quoted_list(sorted(units)), format_quoted_list(domain.position_units)
        yield f"Positions are in {actual}, the model's in {expected}."
    if domain.devices and (devices := _list_devices(trials) - set(domain.devices)):
        actual, expected = format_quoted_list(sorted(devices)), format_quoted_list(domain.devices)
        yield f"The device is {actual}, and the model learned on {expected}."
    if domain.screens_px and (screens := _list_screen_sizes(trials) - set(domain.screens_px)):
        actual, expected = (
            " or ".join(f"{width:g}×{height:g}" for width, height in sorted(sizes))
            for sizes in (screens, domain.screens_px)
        )
        yield (
            f"The screen is {actual} px, and the model learned on {expected}. To convert the gaze, pass a "
            "study file that states its [screen]."
        )


def _check_gaze_quality(
    domain: ApplicabilityDomain, recordings: Recordings, quality: Mapping[str, Any]
) -> Iterator[str]:
    if (count := quality.get("fixations") or 0) < domain.min_fixation_count:
        yield f"There are too few fixations: {count}, where the model needs {domain.min_fixation_count}."
    if (lost := quality.get("lost_share")) and domain.max_lost_share and lost > domain.max_lost_share:
        yield f"Too much tracking was lost: {lost:.0%}; the model accepts {domain.max_lost_share:.0%}."
    if (rate := quality.get("rate_hz")) and domain.rate_hz:
        low, high = domain.rate_hz
        if not low / _RATE_TOLERANCE <= rate <= high * _RATE_TOLERANCE:
            training_rates = " to ".join(dict.fromkeys(f"{value:.0f}" for value in domain.rate_hz))
            yield f"The sampling rate is {rate:.0f} Hz, and the model learned on {training_rates} Hz."
    if domain.extent and recordings.fixations is not None:
        left, top, right, bottom = domain.extent
        inside = pl.col("x_px").is_between(left, right) & pl.col("y_px").is_between(top, bottom)
        if (share := recordings.fixations.select(inside.mean()).item()) < _MAJORITY_SHARE:
            yield f"Only {share:.0%} of the fixations lie where the cohort looked: check screen and units."
