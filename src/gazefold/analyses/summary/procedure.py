"""Sentences for a methods section on the apparatus, the analysed data and the exclusions of a cohort."""

from collections import Counter
from collections.abc import Iterator

import polars as pl

from gazefold._utils.formatting import format_amount, format_plural, join_phrases
from gazefold.config.study import Study
from gazefold.core.cohort import Cohort
from gazefold.preprocessing.quality import aggregate_quality

_MAX_LISTED_COUNT = 4
# By key of `[exclude]`, without the prefix `trial_`.
_EXCLUSION_RULES = {
    "max_lost_share": "more than {:.0%} of the tracking lost",
    "max_off_screen_share": "more than {:.0%} of gaze off the screen",
    "max_precision_rms_deg": "sample-to-sample noise (RMS) above {:g}°",
    "max_precision_rms_px": "sample-to-sample noise (RMS) above {:g} px",
    "min_tracked_s": "less than {:g} s of tracked gaze",
    "min_trials": "fewer than {} trials",
}


def describe_procedure(cohort: Cohort) -> list[str]:
    """Describe what was recorded, analysed and excluded. Nothing that the cohort lacks is mentioned.

    Parameters
    ----------
    cohort : Cohort
        From `load_cohort`. Labels are optional.

    Returns
    -------
    list of str
        Sentences in the past tense.
    """
    study, recordings, sentences = cohort.resolved_study, cohort.recordings, []
    if (trials := recordings.trials) is not None and trials.height:
        sentences += [*_describe_apparatus(trials, study), *_describe_trials(trials, study)]
    for table, noun in ((recordings.images, "scanpath image"), (recordings.faces, "photograph")):
        if table is not None:
            sentences.append(f"The analysis included {format_plural(table.height, noun)}.")
    return [*sentences, *_describe_exclusion_rules(study), *_describe_exclusions(cohort), *cohort.notes]


def _describe_apparatus(trials: pl.DataFrame, study: Study) -> Iterator[str]:
    # A generic table does not state its tracker.
    trackers = [name for name in trials["tracker"].drop_nulls().unique().sort() if name != "table"]
    if trackers:
        yield f"Gaze data were read from {join_phrases(trackers)} exports."
    rates = aggregate_quality(trials, "participant").get_column("rate_hz", default=pl.Series()).drop_nulls()
    if len(rates):
        yield f"The measured sampling rate was {_format_range(rates.round())} Hz."
    sizes = trials.select("screen_width_px", "screen_height_px").drop_nulls().unique().sort(pl.all())
    if 0 < sizes.height <= _MAX_LISTED_COUNT:
        resolutions = [f"{width:g} × {height:g}" for width, height in sizes.rows()]
        text = f"The screen had {join_phrases(resolutions, 'or')} pixels"
        scales, screen = trials["px_per_deg"].drop_nulls(), study.screen
        if screen.px_per_deg and screen.size_cm and scales.is_close(screen.px_per_deg).all():
            text += ", measured {:g} × {:g} cm".format(*screen.size_cm)
            text += f" and was viewed from {screen.distance_cm:g} cm"
        yield text + (f" ({_format_range(scales)} pixels per degree)." if len(scales) else ".")


def _describe_trials(trials: pl.DataFrame, study: Study) -> Iterator[str]:
    stimulus_count = trials["stimulus"].drop_nulls().n_unique()
    stimuli = {0: "", 1: " of one stimulus"}.get(stimulus_count, f" of {stimulus_count:,} stimuli")
    trial_counts = trials.group_by("participant").len()["len"]
    yield (
        f"The analysis included {format_plural(trials.height, 'trial')}{stimuli}, "
        f"{_format_range(trial_counts)} for each participant."
    )
    config = study.trials
    windows = [f'{start:g} to {end:g} ms for "{name}"' for name, (start, end) in config.windows_ms.items()]
    if config.window_ms:
        windows.append("{:g} to {:g} ms".format(*config.window_ms) + (" otherwise" if windows else ""))
    elif windows:
        windows.append("the whole trial otherwise")
    yield (
        f"The time window, from the onset of a trial, was {join_phrases(windows)}."
        if windows
        else "Each trial was analysed in full, without a time window."
    )


def _describe_exclusion_rules(study: Study) -> Iterator[str]:
    for prefix, subject in (("trial_", "Trials"), ("", "Participants")):
        rules = [
            text.format(limit)
            for key, text in _EXCLUSION_RULES.items()
            if (limit := getattr(study.exclude, prefix + key, None)) is not None
        ]
        if rules:
            yield f"{subject} were excluded if they had {join_phrases(rules, 'or')}."


def _describe_exclusions(cohort: Cohort) -> Iterator[str]:
    for unit in ("trial", "participant"):
        reason_counts, group_counts = Counter[str](), Counter[str]()
        for exclusion in (exclusion for exclusion in cohort.exclusions if exclusion.unit == unit):
            reason_counts[exclusion.reason.rstrip(".")] += exclusion.count
            group_counts[cohort.groups.get(exclusion.participant or "") or "without a group"] += (
                exclusion.count
            )
        if not (total := reason_counts.total()):
            if unit == "participant":
                yield "No participant was excluded."
            continue
        reasons = reason_counts.most_common(_MAX_LISTED_COUNT)
        if remainder := total - sum(count for _, count in reasons):
            reasons.append(("other reasons", remainder))
        groups = ", ".join(f"{count:,} {group}" for group, count in sorted(group_counts.items()))
        yield (
            f"In all, {format_plural(total, unit)} {'was' if total == 1 else 'were'} excluded"
            + (f" ({groups}): " if any(cohort.groups.values()) else ": ")
            + "; ".join(f"{reason} (n = {count:,})" for reason, count in reasons)
            + "."
        )


def _format_range(values: pl.Series) -> str:
    low, high = (format_amount(value) for value in values.sort().gather([0, -1]))
    return low if low == high else f"{low} to {high}"
