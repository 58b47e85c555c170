"""The steps that measure data quality and apply `[exclude]`."""

from dataclasses import replace

import polars as pl

from gazefold._utils.identifiers import normalize_identifier
from gazefold.config.study import Study
from gazefold.core.cohort import TRIAL_KEY
from gazefold.core.exclusions import Exclusion, ExclusionCode, count_exclusions
from gazefold.exceptions import InputError
from gazefold.preprocessing.quality import add_trial_quality, aggregate_quality
from gazefold.preprocessing.result import PreprocessingResult
from gazefold.preprocessing.trial_exclusion import ExclusionMode, exclude_trials

_IS_ALL_LOST = pl.col("lost_samples") == pl.col("samples")
# By `[exclude]` key, in order of precedence.
_REASON_TEMPLATES = {
    "max_lost_share": "over {:.0%} of tracking lost",
    "max_off_screen_share": "over {:.0%} of gaze off the screen",
    "max_precision_rms_deg": "noise over {:g}° RMS",
    "max_precision_rms_px": "noise over {:g} px RMS",
    "min_tracked_s": "under {:g} s of tracked gaze",
}
_REQUIRED_SCREEN_KEYS = {
    "precision_rms_deg": "size_px, size_cm and distance_cm",
    "off_screen_share": "size_px",
}


def measure_quality(data: PreprocessingResult) -> PreprocessingResult:
    """Add the quality columns to the trials."""
    if (trials := data.recordings.trials) is None:
        return data
    return data.replace_tables(trials=add_trial_quality(trials, data.recordings.samples))


def apply_quality_limits(data: PreprocessingResult, study: Study, mode: ExclusionMode) -> PreprocessingResult:
    """Exclude the participants and trials that violate a limit of `[exclude]`."""
    trials = data.recordings.trials
    if trials is None or not study.exclude.model_dump(exclude={"participants"}, exclude_none=True):
        return data
    participant_reasons, trial_reasons = _find_violations(trials, study)
    inherited_reasons = trials["participant"].replace_strict(
        participant_reasons, default=None, return_dtype=pl.String
    )
    code = ExclusionCode.QUALITY_LIMIT
    if mode is ExclusionMode.MARK:
        return exclude_trials(data, inherited_reasons.fill_null(trial_reasons), code, mode)
    if participant_reasons:
        included_ids = data.recordings.get_participant_ids() - participant_reasons.keys()
        data = replace(data, recordings=data.recordings.select_participants(included_ids)).extend_log(
            Exclusion("participant", reason, participant=participant_id, code=code)
            for participant_id, reason in participant_reasons.items()
        )
    return exclude_trials(data, trial_reasons.filter(inherited_reasons.is_null()), code, mode)


def _find_violations(trials: pl.DataFrame, study: Study) -> tuple[dict[str, str], pl.Series]:
    """Return the reasons by excluded participant, and a reason or null for each trial.

    Participant limits apply before trial limits, so that excluding bad trials cannot mask a bad recording.
    """
    is_included = pl.col("left_out").is_null() if "left_out" in trials.columns else pl.lit(True)
    participants = _add_limit_reasons(aggregate_quality(trials.filter(is_included), "participant"), study, "")
    trial_reasons = _add_limit_reasons(aggregate_quality(trials, *TRIAL_KEY), study, "trial_")["reason"]
    if min_trials := study.exclude.min_trials:
        has_gaze = ~_IS_ALL_LOST.fill_null(False) if "samples" in trials.columns else pl.lit(True)
        usable_trials = trials.filter(is_included & has_gaze & trial_reasons.is_null())
        trial_counts = usable_trials.group_by("participant").len("trial_count")
        count_reason = pl.when(pl.col("trial_count").fill_null(0) < min_trials).then(
            pl.lit(f"fewer than {min_trials} usable trials")
        )
        participants = participants.join(trial_counts, on="participant", how="left").with_columns(
            reason=pl.coalesce("reason", count_reason)
        )
    excluded = participants.drop_nulls("reason").sort("participant")
    return dict(excluded["participant", "reason"].rows()), trial_reasons


def _add_limit_reasons(quality: pl.DataFrame, study: Study, key_prefix: str) -> pl.DataFrame:
    """Add the column `reason`, which describes the first limit that each row violates."""
    if "lost_share" in quality.columns:
        quality = quality.with_columns(tracked_s=pl.col("recorded_s") * (1 - pl.col("lost_share")))
    reasons = [pl.lit(None, pl.String)]
    for key, template in _REASON_TEMPLATES.items():
        if (limit := getattr(study.exclude, key_prefix + key)) is None:
            continue
        bound, _, column = key.partition("_")
        if requirement := _find_missing_requirement(quality, column):
            raise InputError(
                f"{study.path}: [exclude] {key_prefix}{key} needs {requirement}, which this study lacks."
            )
        value = pl.col(column).round(9)
        is_violated = value > limit if bound == "max" else value < limit
        reasons.append(pl.when(is_violated).then(pl.lit(template.format(limit))))
    return quality.with_columns(reason=pl.coalesce(reasons))


def _find_missing_requirement(quality: pl.DataFrame, column: str) -> str | None:
    if column not in quality.columns:
        return "samples"
    if (
        column in _REQUIRED_SCREEN_KEYS
        and not quality[column].count()
        and quality["precision_rms_px"].count()
    ):
        return f"[screen] {_REQUIRED_SCREEN_KEYS[column]}"
    return None


def count_lost_trials(data: PreprocessingResult) -> PreprocessingResult:
    """Record the trials without tracked gaze. They remain in the tables, as part of the data quality."""
    trials = data.recordings.trials
    if trials is None or "samples" not in trials.columns:
        return data
    reason = "all its tracking was lost"
    return data.extend_log(
        count_exclusions(trials.filter(_IS_ALL_LOST), "trial", reason, ExclusionCode.TRACKING_LOST)
    )


def mark_excluded_participants(data: PreprocessingResult, study: Study) -> PreprocessingResult:
    """Mark the trials of the participants that `[exclude] participants` lists."""
    if (trials := data.recordings.trials) is None:
        return data
    reasons = {normalize_identifier(name): reason for name, reason in study.exclude.participants.items()}
    trial_reasons = [reasons.get(normalize_identifier(name)) for name in trials["participant"]]
    return exclude_trials(
        data, pl.Series(trial_reasons, dtype=pl.String), ExclusionCode.MANUAL, ExclusionMode.MARK
    )
