"""The generated methods text of the planned analyses."""

from collections.abc import Iterator

from gazefold import __version__
from gazefold._utils.formatting import format_plural, join_phrases
from gazefold.analyses.planned.measures.gaze import MIN_DISENGAGEMENT_MS
from gazefold.analyses.planned.measures.pupil import BLINK_PADDING_MS, MAX_INTERPOLATED_MS, MIN_BLINK_MS
from gazefold.analyses.planned.result import PlannedResult, PlannedResults
from gazefold.config.analyses import DEFAULT_BIN_MS, AnalysisConfig
from gazefold.stats.reliability import SPLIT_COUNT

_MEASURE_DEFINITIONS = {
    "aoi_share": "the time on {aoi} as a share of {denominator}",
    "dwell_ms": "the time on {aoi} in a trial",
    "first_look": "the share of trials whose first look among {among} went to {aoi}",
    "latency_ms": "the latency of the first look to {aoi}, in trials in which gaze began elsewhere",
    "longest_look_ms": "the longest unbroken look to {aoi} in a trial",
    "switches": "the number of switches among {among}{into} in a trial",
    "disengagement_ms": "the latency with which gaze left {from_aoi} for {aoi}, if it was at least "
    f"{MIN_DISENGAGEMENT_MS:g} ms and tracking was unbroken",
    "fixation_count": "the number of fixations{on} in a trial",
    "fixation_duration_ms": "the mean duration of fixations{on}",
    "saccade_count": "the number of saccades in a trial",
    "saccade_amplitude": "the mean amplitude of saccades",
    "pupil_change": "pupil size minus its mean from {baseline} (gaps of "
    f"{MIN_BLINK_MS:g} ms or more were widened by {BLINK_PADDING_MS:g} ms on each side, and gaps of up to "
    f"{MAX_INTERPOLATED_MS:g} ms were then interpolated linearly)",
}
_TIME_COURSE_TESTS = {
    "t": "one-sample or paired t values, with the sign of each participant or family flipped at random",
    "Welch": "Welch's t values, with the groups of participants or whole families permuted",
    "score": "t values of the participants' contributions to the regression coefficient (effective scores), "
    "with the sign of each participant or family flipped at random (Hemerik et al., 2020)",
}


def describe_analyses(results: PlannedResults) -> list[str]:
    """Return a paragraph for each analysis that has a result, and one on the inference common to all."""
    completed = [result for result in results.analyses.values() if not result.message]
    paragraphs = [" ".join([_describe_measure(result), *_describe_model(result)]) for result in completed]
    common = (
        f"The analyses were computed with gazefold {__version__}. Intervals are 95% confidence intervals, "
        f"and tests of differences are two-sided. Holm's procedure (Holm, 1979) adjusted the p values over "
        f"the {format_plural(results.tests['p'].count(), 'planned test')}."
    )
    effects = [effect for result in completed for effect in result.effects]
    if names := dict.fromkeys(item.adjusted_for for effect in effects for item in effect.adjustments):
        common += f" To check robustness, group effects were also adjusted for {join_phrases(list(names))}."
    return [*paragraphs, common]


def describe_measure(config: AnalysisConfig) -> str:
    """Define the measure in a noun phrase."""
    aoi, among = " or ".join(config.aoi), ", ".join(dict.fromkeys([*config.among, *config.aoi]))
    if (definition := _MEASURE_DEFINITIONS.get(config.measure)) is None:
        return f"the score {config.measure}"
    text = definition.format(
        aoi=aoi,
        among=among if config.among else "the AOIs",
        denominator=f"the time on {among}" if config.among else "tracked time",
        from_aoi=" or ".join(config.from_aoi),
        into=aoi and f" into {aoi}",
        on=aoi and f" on {aoi}",
        baseline="{:,g} to {:,g} ms".format(*config.baseline_ms or (0, 0)),
    )
    return text + (
        ", from {:,g} to {:,g} ms after trial onset".format(*config.window_ms) if config.window_ms else ""
    )


def _describe_measure(result: PlannedResult) -> str:
    config = result.settings
    selection = "; ".join(f"{name} was {' or '.join(values)}" for name, values in config.where.items())
    return f'In the analysis "{config.name}", the measure was {describe_measure(config)}.' + (
        selection and f" Data were included where {selection}."
    )


def _describe_model(result: PlannedResult) -> Iterator[str]:
    config = result.settings
    if config.type == "reliability":
        if result.reliability_curves:
            yield (
                f"Split-half reliability at the first visit was the mean correlation over {SPLIT_COUNT} "
                "random splits of the trials, with the Spearman–Brown correction."
            )
        if result.points is not None:
            yield (
                "Retest reliability was ICC(2,1), the intraclass correlation for the absolute agreement of "
                "single visits in a two-way random-effects model (Shrout & Fleiss, 1979)."
            )
        return
    if not config.has_test:
        yield "It was averaged for each participant, and is described without a test."
        return
    adjustment = f", adjusted for {join_phrases(result.covariates)}" if result.covariates else ""
    if config.compare:
        effects = "main effects and interactions" if len(config.compare) > 1 else "effect"
        yield f"We tested the {effects} of {join_phrases(config.compare)}{adjustment}."
    else:
        yield f"We tested its mean against {config.chance or 0:g}{adjustment}."
    if config.type == "time-course":
        tests = ", and ".join(
            dict.fromkeys(_TIME_COURSE_TESTS[course.test] for course in result.time_courses)
        )
        yield (
            f"Participant means in bins of {config.bin_ms or DEFAULT_BIN_MS:g} ms entered a cluster-based "
            f"permutation test (Maris & Oostenveld, 2007) with {config.permutations:,} permutations, which "
            f"used {tests}. Adjacent bins with p < 0.05 and the same sign formed a cluster, whose mass was "
            "the sum of its t values."
        )
    elif config.model == "mixed":
        yield (
            "The trials or visits entered a linear mixed model, fitted by restricted maximum likelihood, "
            "with approximate degrees of freedom (Satterthwaite, 1946)."
        )
        yield from result.notes
    else:
        yield (
            "Each participant's mean in each condition entered a linear model with cluster-robust (CR2) "
            "standard errors (Pustejovsky & Tipton, 2018) and approximate degrees of freedom "
            "(Satterthwaite, 1946). Without covariates or relatives, this is the paired or one-sample t test "
            "within participants, and Welch's t test between two groups."
        )
