"""Potential confounders of each participant: the inputs of the baselines."""

from collections.abc import Sequence
from typing import NamedTuple

import polars as pl

from gazefold._utils.formatting import join_phrases
from gazefold.analyses.audit import tracking
from gazefold.analyses.audit.background import measure_backgrounds
from gazefold.analyses.audit.calibration_error import INFERRED_COLUMNS, measure_calibration_error
from gazefold.analyses.audit.image_summaries import measure_ink
from gazefold.core.cohort import Cohort, Recordings
from gazefold.preprocessing.quality import compute_participant_quality

JOINT_CONFOUND = "all"


class ConfoundText(NamedTuple):
    """The one name of a confounder in every report, and what the verdict says about it."""

    name: str
    # A study design that would separate the confounder from the target.
    remedy: str
    caveat: str | None = None


CONFOUND_TEXTS = {
    "demographics": ConfoundText("age and sex", "Matching the groups on these variables"),
    "data-loss": ConfoundText(
        "data loss",
        "Tracking the groups equally well",
        "Data loss can be behaviour, such as looking away, as well as a failure of the tracker. A video of "
        "the participant's face would tell them apart.",
    ),
    "noise": ConfoundText("tracking noise", "Tracking the groups with equal precision"),
    "data-amount": ConfoundText("amount of data", "Recording the same amount from every participant"),
    "stimulus-set": ConfoundText("stimulus set", "Showing both groups the same stimuli"),
    "date": ConfoundText("recording date", "Recording both groups on the same days"),
    "site": ConfoundText("site", "Recording both groups at every site and on every tracker"),
    "geometry": ConfoundText(
        "viewing geometry", "Using the same screen and viewing distance for both groups"
    ),
    "eyes": ConfoundText("eyes tracked", "Tracking the same eyes in both groups"),
    "gaps": ConfoundText(
        "gap structure",
        "Tracking the groups equally well",
        "Gaps in tracking can be behaviour, such as blinks, as well as a failure of the tracker. A video of "
        "the participant's face would tell them apart.",
    ),
    "calibration": ConfoundText("calibration error", "Calibrating both groups with the same procedure"),
    "ink": ConfoundText(
        "amount of ink",
        "Drawing every image from the same amount of tracked gaze",
        "The amount of ink can reflect behaviour, such as larger eye movements, as well as data loss or the "
        "length of a recording. The raw gaze data would tell them apart.",
    ),
    "background": ConfoundText(
        "photograph background", "Photographing both groups in one room with one camera"
    ),
    JOINT_CONFOUND: ConfoundText("all confounders together", "Recording matched groups in the same way"),
}
_INFERRED_CALIBRATION_TEXT = ConfoundText(
    "inferred calibration error",
    "Recording a validation with targets at known positions",
    "The calibration error was inferred from where each participant looked, so it can be behaviour as well "
    "as calibration. A validation with targets at known positions, recorded in the same session, would tell "
    "them apart.",
)
_SITE_INPUT_NAMES = {"site": "site", "tracker": "tracker set-up", "domain": "photograph source"}


def get_baseline_name(confound: str) -> str:
    return f"confound:{confound}"


def describe_confound(confound: str, input_names: Sequence[str]) -> ConfoundText:
    """Return the confounder's texts, with a name that mentions only the available inputs."""
    text = CONFOUND_TEXTS[confound]
    if confound == "demographics":
        return text._replace(name=join_phrases(input_names))
    if confound == "site":
        return text._replace(name=join_phrases([_SITE_INPUT_NAMES[name] for name in input_names]))
    return (
        _INFERRED_CALIBRATION_TEXT
        if confound == "calibration" and INFERRED_COLUMNS[0] in input_names
        else text
    )


def measure_confounds(cohort: Cohort, covariates: Sequence[str] = ()) -> dict[str, pl.DataFrame]:
    """Return a table for each available confounder, with rows in the order of `cohort.participants`.

    The sheet columns in `covariates` are added to `demographics`.
    """
    participants, recordings = cohort.participants, cohort.recordings
    quality = compute_participant_quality(recordings)
    amount_columns = pl.selectors.by_name("trials", "recorded_s", "images", "faces", require_all=False)
    covariate_table = cohort.covariates.select("participant", *dict.fromkeys(covariates))
    tables: dict[str, list[pl.DataFrame | None]] = {
        "demographics": [participants.select("participant", "age", "sex"), covariate_table],
        "data-loss": [tracking.measure_data_loss(recordings, quality)],
        "noise": [tracking.measure_noise(recordings)],
        "data-amount": [quality.select("participant", amount_columns), _measure_fixation_time(recordings)],
        "stimulus-set": [_encode_stimuli(recordings)],
        "date": [participants.select("participant", "date")],
        "site": [
            participants.select("participant", "site"),
            tracking.get_tracker_setups(recordings),
            _get_photograph_domains(cohort),
        ],
        "geometry": [tracking.get_viewing_geometry(recordings)],
        "eyes": [tracking.get_tracked_eyes(recordings)],
        "gaps": [tracking.measure_gaps(recordings)],
        "calibration": [measure_calibration_error(recordings)],
        "ink": [measure_ink(recordings)],
        "background": [measure_backgrounds(recordings)],
    }
    confounds = {}
    for name, confound_tables in tables.items():
        joined = participants.select("participant")
        for table in confound_tables:
            if table is not None:
                joined = joined.join(table, on="participant", how="left", maintain_order="left")
        joined = joined.with_columns(
            pl.col(pl.Boolean).fill_null(False), pl.col(pl.Float64).round_sig_figs(6)
        )
        if observed_columns := [column for column in joined.drop("participant") if column.count()]:
            confounds[name] = pl.DataFrame(observed_columns)
    return confounds


def _measure_fixation_time(recordings: Recordings) -> pl.DataFrame | None:
    """Sum the fixation durations, as a proxy for the tracked time in a study without samples."""
    if recordings.fixations is None or recordings.samples is not None:
        return None
    return recordings.fixations.group_by("participant").agg(fixated_s=pl.sum("duration_ms") / 1000)


def _get_photograph_domains(cohort: Cohort) -> pl.DataFrame | None:
    """Return the domains of each participant's photographs, unless they equal the `site` column."""
    if (faces := cohort.recordings.faces) is None:
        return None
    domains = faces.group_by("participant").agg(pl.col("domain").unique().sort().str.join(" + "))
    site_and_domain = domains.join(cohort.participants, on="participant")
    return None if site_and_domain["domain"].equals(site_and_domain["site"]) else domains


def _encode_stimuli(recordings: Recordings) -> pl.DataFrame | None:
    """Return an indicator column for each stimulus shown to at least two participants."""
    tables = [
        table.select("participant", "stimulus")
        for table in (recordings.trials, recordings.images)
        if table is not None
    ]
    if not tables:
        return None
    shown = pl.concat(tables).drop_nulls().unique().filter(pl.len().over("stimulus") > 1)
    if shown.is_empty():
        return None
    indexed = shown.select("participant", pl.col("stimulus").rank("dense"), shown=True).sort("stimulus")
    return indexed.pivot("stimulus", index="participant", values="shown")
