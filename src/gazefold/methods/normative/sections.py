"""Report sections of the `normative` method."""

import math
from functools import partial

from gazefold.methods.normative.model import MEASURES, MIN_VIEWERS_PER_CLASS
from gazefold.methods.normative.summary import NormativeSummary
from gazefold.methods.normative.timeline import build_timeline_section
from gazefold.methods.reporting import ExplanationContext, SectionContext
from gazefold.report.scanpath_panels import build_scanpath_section
from gazefold.report.section import Plot, Section
lazy from gazefold.methods.normative.plots import plot_proximity_index

_COLUMNS = ("proximity_index", *MEASURES)


def build_summary_section(summary: NormativeSummary, context: SectionContext) -> Section:
    plot = Plot(
        f"{context.method_name}-proximity-index",
        f"How near each participant looked to where the {context.class_names[0]} group looked at the same "
        "moment. Each value comes from a model that was trained without that participant. Lines are medians.",
        partial(plot_proximity_index, summary, context.class_names),
    )
    template_context = {
        "plot": plot,
        "rows": summary.participants,
        "columns": _COLUMNS,
        "class_names": context.class_names,
        "unmeasured_count": sum(math.isnan(row.proximity_index) for row in summary.participants),
        "min_viewers": MIN_VIEWERS_PER_CLASS,
    }
    return Section(__package__, "summary.html", template_context)


def build_explanation_section(context: ExplanationContext) -> Section:
    template_context = {
        "measures": context.samples.select(_COLUMNS).row(0, named=True),
        "timeline": build_timeline_section(context),
        "scanpaths": build_scanpath_section(context.recordings),
    }
    return Section(__package__, "explanation.html", template_context)
