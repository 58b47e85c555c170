"""Report sections of the `aoi-net` method."""

from functools import partial

from gazefold.methods.aoi_net.summary import AOINetSummary
from gazefold.methods.reporting import ExplanationContext, SectionContext
from gazefold.report.scanpath_panels import build_scanpath_section
from gazefold.report.section import Plot, Section
lazy from gazefold.methods.aoi_net.plots import plot_aoi_importance, plot_gate_weights, plot_transition_graphs

_PACKAGE = "gazefold.methods.aoi_net"
_MAX_LISTED_AOIS = 8


def build_summary_section(summary: AOINetSummary, context: SectionContext) -> Section:
    graph_plot = Plot(
        f"{context.method_name}-behaviour",
        "Each group's behavioural graph. A node's area and its percentage give the share of fixation time. "
        "An arrow's colour gives the probability of a transition to another AOI, and a loop's that of "
        "staying. Probabilities under 0.05 are omitted. Participants are weighted equally.",
        partial(plot_transition_graphs, summary, context.class_names),
    )
    importance_plot = Plot(
        f"{context.method_name}-aois",
        "The change in held-out participants' probabilities when their fixations in one AOI were removed. "
        "A dark bar to the right means that the AOI helped; to the left, that it misled. AOIs with many "
        "fixations tend to have larger effects.",
        partial(plot_aoi_importance, summary),
    )
    gate_plot = Plot(
        f"{context.method_name}-gate",
        "Each held-out participant's mean gate weight, with the group's mean as a line. The temporal expert "
        "reads short runs of fixations; the structural expert reads the graph.",
        partial(plot_gate_weights, summary, context.class_names),
    )
    return Section(
        _PACKAGE,
        "summary.html",
        {
            "summary": summary,
            "class_names": context.class_names,
            "graph_plot": graph_plot,
            "importance_plot": importance_plot,
            "gate_plot": gate_plot,
        },
    )


def build_explanation_section(context: ExplanationContext) -> Section:
    negative, positive = context.class_names
    tables = context.explanations
    contributions = tables["fixations"].select(log_odds="contribution").with_row_index("fixation")
    legend = (
        "Orange fixations lie in an area of interest (AOI) that moved the trial's score toward "
        f"{positive}, and blue ones toward {negative}."
    )
    return Section(
        _PACKAGE,
        "explanation.html",
        {
            "positive": positive,
            "grid_size": tables["inputs"]["grid"][0],
            "rows": tables["aois"].sort("dwell_share", descending=True).head(_MAX_LISTED_AOIS).to_dicts(),
            "scanpaths": build_scanpath_section(context.recordings, contributions, legend),
        },
    )
