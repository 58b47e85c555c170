"""Plots of an audit: methods against the confounder baselines, and calibration."""

import textwrap
from collections.abc import Mapping
from typing import NamedTuple

from matplotlib.figure import Figure

from gazefold._utils.formatting import format_interval
from gazefold.analyses.audit.confounds import JOINT_CONFOUND
from gazefold.analyses.audit.result import AuditResult, BaselineResult
from gazefold.core.target import BinaryTarget, Target
from gazefold.evaluation.method_results import MethodResult
from gazefold.stats.bootstrap import Estimate
from gazefold.viz.style import GRAY, PAGE_WIDTH, PALETTE, apply_style, create_figure

_ROW_HEIGHT_INCHES = 0.25
_MAX_TITLE_WIDTH = 40


class _ForestRow(NamedTuple):
    title: str
    estimate: Estimate
    color: str
    marker: str


@apply_style
def plot_audit_overview(
    audit: AuditResult,
    methods: Mapping[str, MethodResult],
    target: Target = BinaryTarget(),  # noqa: B008
) -> Figure:
    """Draw a forest plot of the primary metric of each method and each confounder baseline.

    Parameters
    ----------
    audit : AuditResult
        The result of `audit_evaluation`.
    methods : mapping of str to MethodResult
        The `results` of the audited evaluation.
    target : Target, default BinaryTarget()
        The `target` of its cohort.

    Returns
    -------
    matplotlib.figure.Figure
    """
    baselines = sorted(
        audit.baselines.values(),
        key=lambda baseline: (baseline.confound != JOINT_CONFOUND, -baseline.performance.value),
    )
    rows = [
        _ForestRow(name, result.metrics[target.primary_metric], PALETTE[0], "o")
        for name, result in methods.items()
    ]
    rows += map(_build_baseline_row, baselines)
    figure, axes = create_figure(PAGE_WIDTH, 0.6 + _ROW_HEIGHT_INCHES * len(rows))
    axes.axvline(target.chance_level, color=GRAY, linestyle=":", linewidth=1)
    if baselines:
        axes.axhline(len(methods) - 0.5, color=GRAY, linewidth=0.5)
    for index, (_, estimate, color, marker) in enumerate(rows):
        axes.plot([estimate.low, estimate.high], [index, index], color=color, linestyle="-", linewidth=1.5)
        axes.plot(estimate.value, index, color=color, marker=marker, clip_on=False)
        axes.text(1.02, index, format_interval(estimate), transform=axes.get_yaxis_transform(), va="center")
    axes.set_yticks(range(len(rows)), [row.title for row in rows])
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)
    title = target.metric_titles[target.primary_metric]
    minimum = min(target.chance_level - 0.1, *(row.estimate.low - 0.02 for row in rows))
    axes.set(
        xlim=(minimum, 1),
        ylim=(len(rows) - 0.4, -0.6),
        xlabel=f"{title} ({target.chance_level:g} is chance, 1 is perfect)",
    )
    return figure


def _build_baseline_row(baseline: BaselineResult) -> _ForestRow:
    color = PALETTE[1] if baseline.is_above_chance else GRAY
    marker = "D" if baseline.confound == JOINT_CONFOUND else "s"
    return _ForestRow(
        textwrap.fill(baseline.description, _MAX_TITLE_WIDTH), baseline.performance, color, marker
    )


@apply_style
def plot_calibration(audit: AuditResult, positive_class: str = "positive") -> Figure:
    """Draw each method's calibration curve, with balanced class weights.

    Parameters
    ----------
    audit : AuditResult
        The result of `audit_evaluation`.
    positive_class : str, default "positive"
        Name of the positive class, for the axis label.

    Returns
    -------
    matplotlib.figure.Figure
    """
    figure, axes = create_figure(height=3.0)
    axes.plot([0, 1], [0, 1], color=GRAY, linestyle=":", linewidth=1, label="ideal")
    for name, method_audit in audit.methods.items():
        bins = method_audit.calibration.bins if method_audit.calibration else []
        axes.plot([row.probability for row in bins], [row.observed for row in bins], marker="o", label=name)
    axes.set(xlabel="Mean predicted probability", ylabel=f"Fraction {positive_class}", aspect="equal")
    axes.legend(loc="lower left", bbox_to_anchor=(1.03, 0))
    return figure
