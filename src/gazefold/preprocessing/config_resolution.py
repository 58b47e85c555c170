"""The settings that are fitted to a whole cohort, so that all participants are processed identically."""

from statistics import median

import polars as pl

from gazefold.config.detection import DetectionConfig, Detector
from gazefold.config.study import Study
from gazefold.core.cohort import Recordings
from gazefold.core.schemas import NO_POSITION_UNIT
from gazefold.exceptions import InputError, format_quoted_list
from gazefold.preprocessing.fixation_sources import get_sample_trial_mask, get_vendor_fixation_trial_mask
from gazefold.preprocessing.gaze_signal import RATE_TOLERANCE_RATIO

# A slower recording is treated as defective, and does not lower the common rate further.
_MIN_COMMON_RATE_HZ = 30.0
# Minimum number of tracked samples for a trial's sampling rate to be used.
_MIN_TRACKED_SAMPLE_COUNT = 50
_DEVICE_DESCRIPTIONS = {
    "screen": "gaze on a screen",
    "webcam": "webcam gaze",
    "head-mounted": "head-mounted gaze that is not mapped to a surface",
}
_SCREEN_COLUMNS = ["position_unit", "screen_width_px", "screen_height_px"]


def resolve_detection_config(config: DetectionConfig, recordings: Recordings) -> DetectionConfig:
    """Set `method`, `rate_hz` and `in_degrees` from the recordings, unless the study file sets them."""
    trials = recordings.get_trials()
    has_geometry = not trials["px_per_deg"].has_nulls()
    return config.model_copy(
        update={
            "method": _select_fixation_source(recordings) if config.method == "auto" else config.method,
            "rate_hz": config.rate_hz or _compute_common_rate(trials),
            "in_degrees": has_geometry if config.in_degrees is None else config.in_degrees,
        }
    )


def _select_fixation_source(recordings: Recordings) -> Detector:
    """Return the first of "adaptive" and "vendor" that all participants support, or else "auto"."""
    participant_ids = recordings.get_trials()["participant"]

    def covers_all_participants(trial_mask: pl.Series) -> bool:
        return participant_ids.filter(trial_mask).n_unique() == participant_ids.n_unique()

    if covers_all_participants(get_sample_trial_mask(recordings)):
        return "adaptive"
    return "vendor" if covers_all_participants(get_vendor_fixation_trial_mask(recordings)) else "auto"


def _compute_common_rate(trials: pl.DataFrame) -> float | None:
    """Return the lowest sampling rate in Hz, or None if all recordings have the same rate."""
    if "samples" not in trials.columns:
        return None
    tracked_trials = trials.filter(pl.col("samples") - pl.col("lost_samples") >= _MIN_TRACKED_SAMPLE_COUNT)
    file_rates = tracked_trials.group_by("participant", "visit", "file").agg(pl.col("rate_hz").quantile(0.75))
    rates_hz = file_rates["rate_hz"].drop_nulls().to_list()
    min_rate_hz = max(min(rates_hz, default=0), _MIN_COMMON_RATE_HZ)
    low_rates_hz = [max(rate, min_rate_hz) for rate in rates_hz if rate <= RATE_TOLERANCE_RATIO * min_rate_hz]
    common_rate_hz = median(low_rates_hz or [min_rate_hz])
    return round(common_rate_hz) if max(rates_hz, default=0) > RATE_TOLERANCE_RATIO * common_rate_hz else None


def require_common_fixation_source(study: Study, recordings: Recordings) -> None:
    """Raise InputError unless the resolved `study` has one fixation source for all participants."""
    method, files = study.detection.method, recordings.get_trials()["file"]
    if method == "auto":
        fixation_file = files.filter(~get_sample_trial_mask(recordings))[0]
        sample_file = files.filter(~get_vendor_fixation_trial_mask(recordings))[0]
        raise InputError(
            f"{study.path}: {fixation_file} has only the tracker's fixations, and {sample_file} only "
            "samples. Two detectors in one cohort would confound differences between participants. Export "
            'all recordings in one format, or set [detection] method = "adaptive" or "vendor" to exclude the '
            "other kind."
        )
    if method == "vendor" and not get_vendor_fixation_trial_mask(recordings).any():
        raise InputError(f'{study.path}: [detection] method is "vendor", but no export marks fixations.')
    if method != "vendor" and not get_sample_trial_mask(recordings).any():
        raise InputError(f'{study.path}: [detection] method is "{method}", but no export has samples.')


def require_common_device(study: Study, recordings: Recordings) -> None:
    """Raise InputError if the recordings mix types of gaze data whose measures are not comparable."""
    trials = recordings.get_trials()
    device = pl.coalesce("^device$", pl.lit("screen")).replace_strict(_DEVICE_DESCRIPTIONS)
    has_no_positions = pl.col("position_unit") == NO_POSITION_UNIT
    kind = pl.when(has_no_positions).then(pl.lit("AOI hits without coordinates")).otherwise(device)
    kinds = trials.select("file", kind=kind).unique("kind", keep="first", maintain_order=True)
    if kinds.height > 1:
        (first_file, first_kind), (second_file, second_kind) = kinds.head(2).rows()
        raise InputError(
            f"{study.path}: {first_file} has {first_kind}, and {second_file} has {second_kind}. Their "
            "measures are not comparable: analyse them as separate studies."
        )


def require_common_scale(study: Study, recordings: Recordings) -> None:
    """Raise InputError unless positions have the same scale in all recordings of the resolved `study`."""
    trials = recordings.get_trials()
    if not trials["px_per_deg"].has_nulls():
        return
    screens = trials.select(_SCREEN_COLUMNS).unique(maintain_order=True)
    if screens.height == 1 and not study.detection.in_degrees:
        return
    descriptions = [
        f"{unit}, size unknown" if width is None else f"{width:g}×{height:g} px"
        for unit, width, height in screens.rows()
    ]
    cause = (
        "in_degrees is set"
        if screens.height == 1
        else f"the recordings have different screens, {format_quoted_list(descriptions, conjunction='and')}"
    )
    first_file = trials.filter(pl.col("px_per_deg").is_null())["file"][0]
    raise InputError(
        f"{study.path}: {cause}, so positions must be converted to degrees. For {first_file} and all other "
        "files without screen geometry, set size_px, size_cm and distance_cm, under [screen] or in the "
        "`screen` of their source."
    )
