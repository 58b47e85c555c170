"""Summaries of a cohort by group, participant and trial."""

from collections import Counter, defaultdict

import polars as pl

from gazefold._utils.identifiers import get_natural_sort_key
from gazefold.analyses.summary.result import (
    CohortSummary,
    ExclusionSummary,
    GroupSummary,
    MedianRange,
    StimulusCounts,
)
from gazefold.core.cohort import TRIAL_KEY, Cohort
from gazefold.core.exclusions import Exclusion, ExclusionUnit
from gazefold.core.target import ContinuousTarget
from gazefold.preprocessing.continuity import find_trial_spans
from gazefold.preprocessing.quality import (
    aggregate_quality,
    compute_participant_quality,
    select_quality_columns,
)
from gazefold.report.section import Section

NO_GROUP = "no group"
_UNIT_ORDER = ("participant", "file", "trial", "window", "row")


def summarize_cohort(cohort: Cohort) -> CohortSummary:
    """Summarize the participants, data quality, stimuli and exclusions of a cohort by group.

    Parameters
    ----------
    cohort : Cohort
        From `load_cohort`. Labels are optional.

    Returns
    -------
    CohortSummary
    """
    quality = compute_participant_quality(cohort.recordings)
    measures = quality.columns[1:]
    outcome = target.name if isinstance(target := cohort.target, ContinuousTarget) else None
    participants = cohort.participants.with_columns(pl.col("group").fill_null(NO_GROUP)).join(
        quality, on="participant", how="left", maintain_order="left"
    )
    positives_first = participants.sort("label", "group", descending=[True, False], nulls_last=True)
    groups = [
        GroupSummary(
            group=group,
            participants=members.height,
            sex=dict(sorted(Counter(members["sex"].drop_nulls()).items())),
            age=_compute_median_range(members["age"]),
            outcome=_compute_median_range(members["outcome"]) if outcome else None,
            quality={name: _compute_median_range(members[name]) for name in measures},
        )
        for (group,), members in positives_first.group_by("group", maintain_order=True)
    ]
    return CohortSummary(
        name=cohort.name,
        classes=target.class_names,
        class_sizes=target.count_classes(target.get_values(participants)),
        outcome=outcome,
        participants=participants.height,
        has_families=participants["family"].drop_nulls().is_duplicated().any(),
        groups=groups,
        quality=participants.select("participant", "group", *measures).to_dicts(),
        stimuli=_count_stimulus_viewers(cohort, dict(participants["participant", "group"].rows())),
        exclusions=summarize_exclusions(cohort),
        notes=cohort.notes,
    )


def summarize_trials(cohort: Cohort) -> pl.DataFrame | None:
    """Return one row of quality measures for each trial, or None if the cohort has no trials."""
    trials, fixations = cohort.recordings.trials, cohort.recordings.fixations
    if trials is None:
        return None
    groups = pl.col("participant").replace_strict(cohort.groups, default=None, return_dtype=pl.String)
    quality = select_quality_columns(aggregate_quality(trials, *TRIAL_KEY), trials)
    table = trials.select(*TRIAL_KEY, "stimulus", group=groups)
    table = table.hstack(quality.drop(*TRIAL_KEY, "trials", "stimuli"))
    if fixations is None:
        return table
    _, fixation_counts = find_trial_spans(fixations, trials)
    return table.with_columns(fixations=fixation_counts)


def build_cohort_section(summary: CohortSummary) -> Section:
    """Build the report section on participants and exclusions."""
    return Section(__package__, "section.html", {"cohort": summary, "has_groups": has_groups(summary)})


def has_groups(summary: CohortSummary) -> bool:
    """Return whether the sheet assigns any included participant to a group."""
    return any(group.group != NO_GROUP for group in summary.groups)


def _compute_median_range(values: pl.Series) -> MedianRange | None:
    if not values.count():
        return None
    return MedianRange(
        median=values.median(), minimum=values.min(), maximum=values.max(), count=values.count()
    )


def _count_stimulus_viewers(cohort: Cohort, groups: dict[str, str]) -> list[StimulusCounts]:
    tables = [table for table in (cohort.recordings.trials, cohort.recordings.images) if table is not None]
    viewings = {pair for table in tables for pair in table["stimulus", "participant"].drop_nulls().rows()}
    viewer_counts = defaultdict[str, Counter[str]](Counter)
    for stimulus, participant_id in sorted(viewings):
        viewer_counts[stimulus][groups[participant_id]] += 1
    return [
        StimulusCounts(stimulus=stimulus, by_group=viewer_counts[stimulus])
        for stimulus in sorted(viewer_counts, key=get_natural_sort_key)
    ]


def summarize_exclusions(cohort: Cohort) -> list[ExclusionSummary]:
    exclusions_by_cause = defaultdict[tuple[ExclusionUnit, str], list[Exclusion]](list)
    for exclusion in cohort.exclusions:
        exclusions_by_cause[exclusion.unit, exclusion.reason].append(exclusion)
    summaries = []
    for (unit, reason), exclusions in exclusions_by_cause.items():
        counts_by_group, participant_ids = Counter[str](), []
        for exclusion in exclusions:
            if exclusion.participant is not None:
                counts_by_group[cohort.groups.get(exclusion.participant) or NO_GROUP] += exclusion.count
                participant_ids.append(exclusion.participant)
        summaries.append(
            ExclusionSummary(
                unit=unit,
                reason=reason,
                count=sum(exclusion.count for exclusion in exclusions),
                by_group=counts_by_group,
                participants=sorted(set(participant_ids), key=get_natural_sort_key) if unit != "row" else [],
            )
        )
    return sorted(summaries, key=lambda summary: (_UNIT_ORDER.index(summary.unit), summary.reason))
