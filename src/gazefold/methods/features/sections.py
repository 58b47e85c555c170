"""Report sections of the `features` and `auto` methods."""

from dataclasses import replace
from functools import partial

import numpy as np

from gazefold.core.target import ContinuousTarget, MulticlassTarget, Target
from gazefold.methods.features.summary import FeatureSummary
from gazefold.methods.normative.timeline import build_timeline_section
from gazefold.methods.reporting import ExplanationContext, SectionContext
from gazefold.report.glossary import get_definition
from gazefold.report.scanpath_panels import build_scanpath_section
from gazefold.report.section import Plot, Section
lazy from gazefold.methods.features.plots import plot_feature_importance

_PACKAGE = "gazefold.methods.features"
_ROWS_PER_DIRECTION = 5


def build_summary_section(summary: FeatureSummary, context: SectionContext) -> Section | None:
    if not summary.importance:
        return None
    plot = Plot(
        f"{context.method_name}-features",
        "The features that contributed most to held-out participants' scores. A dark bar to the right means "
        "that the feature helped; to the left, that it misled. Correlated features share their contribution.",
        partial(plot_feature_importance, summary, unit=_describe_unit(context.target)),
    )
    # A ready-made measure has no definition.
    rows = [row for row in summary.importance[:12] if get_definition(row.feature)]
    return Section(_PACKAGE, "summary.html", {"plot": plot, "rows": rows})


def build_explanation_section(context: ExplanationContext) -> Section:
    context = _select_contrast(context)
    negative, positive = context.class_names
    rows = context.explanations["contributions"].sort("log_odds", maintain_order=True).to_dicts()
    extremes = rows[:_ROWS_PER_DIRECTION] + rows[_ROWS_PER_DIRECTION:][-_ROWS_PER_DIRECTION:]
    legend = (
        f"Orange fixations lie where the {positive} group looked more, "
        f"and blue ones where the {negative} group did."
    )
    return Section(
        _PACKAGE,
        "explanation.html",
        {
            "negative": negative,
            "positive": positive,
            # The caption names a continuous outcome, whose name may not fit in the header.
            "directions": context.class_names if context.target.class_names else ("lower", "higher"),
            "unit": _describe_unit(context.target),
            "rows": extremes[::-1],
            "axis_limit": max([0.01, *(abs(row["log_odds"]) for row in extremes)]),
            "timeline": build_timeline_section(context),
            "scanpaths": build_scanpath_section(
                context.recordings, context.explanations.get("fixations"), legend
            ),
        },
    )


def _describe_unit(target: Target) -> str:
    return f"units of {target.name}" if isinstance(target, ContinuousTarget) else "log odds"


def _select_contrast(context: ExplanationContext) -> ExplanationContext:
    """Restrict `context` to one contrast: among several, that of the two most probable classes."""
    target, index = context.target, 0
    if isinstance(target, MulticlassTarget):
        lower, upper = sorted(np.argsort(target.get_scores(context.samples)[0])[-2:].tolist())
        index = target.pairs.index((lower, upper))
    elif not isinstance(target, ContinuousTarget):
        return context
    tables = {name: table.filter(contrast=index) for name, table in context.explanations.items()}
    # The timeline is in log odds, which a continuous outcome does not have.
    if isinstance(target, ContinuousTarget):
        tables.pop("moments", None)
    explanations = {name: table for name, table in tables.items() if table.height or name == "contributions"}
    return replace(context, explanations=explanations, class_names=target.contrast_names[index])
