"""The results of the planned analyses, as blocks of the HTML report and the Word document."""

import math
from collections.abc import Iterator
from functools import partial

from gazefold._utils.formatting import (
    MISSING_VALUE_TEXT,
    format_amount,
    format_interval,
    format_number,
    format_p_value,
    format_plural,
    join_phrases,
)
from gazefold.analyses.planned.result import Effect, PlannedResult, PlannedResults
from gazefold.analyses.planned.write_up import describe_measure
from gazefold.analyses.summary.manuscript import PRINT_DPI
from gazefold.report.blocks import Block, Heading, Table
from gazefold.report.section import Plot
from gazefold.stats.power import MAX_SAMPLE_SIZE
from gazefold.stats.significance import ALPHA
lazy from gazefold.analyses.planned.plots import plot_analysis

CLUSTER_CAVEAT = (
    "A cluster's edges are not estimates of when an effect begins or ends. The test shows that there is a "
    "difference somewhere in the period, and not that it is present in any one bin."
)
_MAX_LISTED_CLUSTERS = 12
_CAPTIONS = {
    "window": "Each point is one participant, and lines join a participant's conditions. Black marks "
    "show the unadjusted mean with its 95% interval.",
    "score": "Each point is one participant, with the unadjusted least-squares line.",
    "time-course": "Means of the participants with pointwise 95% intervals. Below them are the t "
    "values of up to three terms, those with the smallest p, shaded in the clusters with p ≤ 0.05.",
}
_EFFECT_HEADER = ("Estimate (95% CI)", "Effect size (95% CI)", "Test", "p")
_NOT_ESTIMABLE = ["", "not estimable", "", "", ""]


def build_overview_table(results: PlannedResults) -> Table:
    """Tabulate every planned test."""
    rows = [
        [name, effect.term, *_format_effect(effect), format_p_value(effect.p_adjusted)]
        for name, result in results.analyses.items()
        for effect in result.effects
    ]
    caption = (
        "The planned tests. Adjusted p is Holm's, over these tests only. The effect sizes d and dz are in "
        "residual standard deviations of the participants' means or differences. r is a partial correlation."
    )
    return Table(caption, ["Analysis", "Term", *_EFFECT_HEADER, "Adjusted p"], rows)


def build_result_blocks(result: PlannedResult) -> Iterator[Block]:
    """Present one analysis."""
    config = result.settings
    yield Heading(config.name, 2)
    if result.message:
        yield f"This analysis has no result. {result.message}"
        return
    trials = "" if result.trials is None else f" and {format_plural(result.trials, 'trial')}"
    participants = format_plural(result.participants, "participant")
    sentences = [f"The measure is {describe_measure(config)}, in {participants}{trials}."]
    if result.covariates:
        sentences.append(f"The tests are adjusted for {join_phrases(result.covariates)}.")
    if result.exclusions:
        counts = (f"{format_plural(row.count, row.unit)} ({row.reason})" for row in result.exclusions)
        sentences.append(f"It excludes {'; '.join(counts)}.")
    yield " ".join([*sentences, *result.notes])
    yield " ".join(map(_describe_effect, result.effects)) or "No test was planned."
    yield Plot(
        f"analysis-{config.directory_name}", _get_caption(result), partial(plot_analysis, result), PRINT_DPI
    )
    if config.type == "window":
        rows = [
            [
                cell.label,
                f"{cell.participants[0]:,}",
                _format_estimate(cell.mean[0], cell.low[0], cell.high[0]),
                format_amount(cell.deviation[0]),
            ]
            for cell in result.cells
        ]
        yield Table(f"{result.measure}, unadjusted.", ["", "Participants", "Mean (95% CI)", "SD"], rows)
    if result.time_courses:
        yield from _build_cluster_blocks(result)
    if robustness := build_robustness_table(result):
        yield robustness
        failures = {
            item.adjusted_for: item.message
            for effect in result.effects
            for item in effect.adjustments
            if item.message
        }
        yield from (
            f"The effects could not be adjusted for {name}. {text}" for name, text in failures.items()
        )
    if replications := [_describe_replication(effect) for effect in result.effects if effect.replication]:
        yield " ".join(
            ["A replication with 80% power at α = 0.05 needs the following sample.", *replications]
        )


def _get_caption(result: PlannedResult) -> str:
    if result.settings.type != "reliability":
        return _CAPTIONS["score" if result.score_name else result.settings.type]
    curve = "The correlation between the means of two disjoint sets of trials, with 95% intervals."
    visits = "Each point is one participant at two visits; the dotted line marks equal scores."
    return " ".join([curve] * bool(result.reliability_curves) + [visits] * (result.points is not None))


def _format_estimate(value: float, low: float, high: float) -> str:
    """Show the interval's width to two significant digits, and all three numbers to the same decimal."""
    if math.isnan(value):
        return MISSING_VALUE_TEXT
    digits = max(0, 1 - math.floor(math.log10(high - low))) if high > low else 2
    return "{} ({} to {})".format(*(format_number(number, digits) for number in (value, low, high)))


def _format_test(effect: Effect) -> str:
    if math.isnan(effect.statistic):
        return MISSING_VALUE_TEXT
    if effect.statistic_name == "mass":
        return f"cluster mass = {format_number(effect.statistic, 1)}" if effect.statistic else "no cluster"
    dfs = ", ".join(f"{round(df, 1):g}" for df in (effect.numerator_df, effect.df) if not math.isnan(df))
    return f"{effect.statistic_name}({dfs}) = {format_number(effect.statistic)}"


def _format_effect_size(effect: Effect) -> str:
    if (size := effect.effect_size) is None:
        return MISSING_VALUE_TEXT
    text = format_number(size.value) if math.isnan(size.low) else format_interval(size)
    return f"{effect.effect_size_name} = {text}"


def _format_effect(effect: Effect) -> list[str]:
    estimate = _format_estimate(effect.estimate, effect.low, effect.high)
    return [estimate, _format_effect_size(effect), _format_test(effect), format_p_value(effect.p)]


def _describe_effect(effect: Effect) -> str:
    estimate, size, test, _ = _format_effect(effect)
    parts = [f"the estimate was {estimate}"] * (estimate != MISSING_VALUE_TEXT)
    parts += [part for part in (test, size) if part != MISSING_VALUE_TEXT]
    for name, p in {"p": effect.p, "adjusted p": effect.p_adjusted}.items():
        if not math.isnan(p):
            parts.append(f"{name} = {format_p_value(p)}".replace("= <", "< "))
    return f"For {effect.term}, {', '.join(parts)}."


def _build_cluster_blocks(result: PlannedResult) -> Iterator[Block]:
    clusters = [(course.term, cluster) for course in result.time_courses for cluster in course.clusters]
    cutoff = sorted(cluster.p for _, cluster in clusters)[:_MAX_LISTED_CLUSTERS]
    rows = [
        [term, f"{item.start_ms:,g} to {item.end_ms:,g}", format_number(item.mass, 1), format_p_value(item.p)]
        for term, item in clusters
        if item.p <= max(ALPHA, *cutoff)
    ]
    if rows:
        omitted = " Weaker clusters are in clusters.csv." * (len(rows) < len(clusters))
        caption = f"Clusters. Each p value is corrected for all the bins of its term.{omitted}"
        yield Table(caption, ["Term", "Time (ms)", "Mass", "p"], rows)
    yield CLUSTER_CAVEAT


def build_robustness_table(result: PlannedResult) -> Table | None:
    """Tabulate each effect between participants beside its adjusted versions, if it has any."""
    rows = []
    for effect in result.effects:
        if effect.adjustments:
            rows.append([effect.term, "as planned", f"{effect.participants:,}", *_format_effect(effect)])
        for item in effect.adjustments:
            cells = (
                [f"{item.effect.participants:,}", *_format_effect(item.effect)]
                if item.effect
                else _NOT_ESTIMABLE
            )
            rows.append(["", item.adjusted_for, *cells])
    caption = (
        "Robustness: each effect with one more covariate, which is lost tracking or a confounder that the "
        "audit finds. An effect that shrinks is partly shared with that covariate, which can itself reflect "
        "behaviour."
    )
    return Table(caption, ["Term", "Adjusted for", "n", *_EFFECT_HEADER], rows) if rows else None


def _describe_replication(effect: Effect) -> str:
    assert effect.replication is not None
    size, cautious_size = effect.replication.participants, effect.replication.cautious_participants
    unit = "participants per group" if effect.replication.is_per_group else "participants"
    observed = f"{size:,}" if size else f"more than {MAX_SAMPLE_SIZE:,}"
    caution = (
        f"and {cautious_size:,} if it is at the end of its interval that is nearer to zero"
        if cautious_size
        else "but its interval does not rule out a negligible effect"
    )
    return f"For {effect.term}: {observed} {unit} if the effect size is as observed, {caution}."
