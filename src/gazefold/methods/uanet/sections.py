"""ASD-UANet's report sections."""

from functools import partial

import polars as pl

from gazefold.methods.base import MAIN_OUTPUT
from gazefold.methods.reporting import ExplanationContext, SectionContext
from gazefold.methods.uanet.summary import EnsembleSummary
from gazefold.preprocessing.faces.crops import load_face_crop
from gazefold.report.section import Plot, Section
lazy from gazefold.methods.uanet.plots import plot_mean_heatmaps
lazy from gazefold.viz.face_heatmaps import FaceHeatmap, plot_face_heatmaps

_PACKAGE = "gazefold.methods.uanet"
_MAX_PHOTOGRAPHS = 8


def build_summary_section(summary: EnsembleSummary, context: SectionContext) -> Section:
    plot = Plot(
        f"{context.method_name}-grad-cam",
        "Grad-CAM, averaged over each group's held-out participants and drawn on the outline of a face. "
        "Red marks what pulled their scores toward their own group. Red at the edges means hair, clothes or "
        "background.",
        partial(plot_mean_heatmaps, summary, context.class_names),
    )
    return Section(_PACKAGE, "section.html", {"summary": summary, "heatmap_plot": plot})


def build_explanation_section(context: ExplanationContext) -> Section:
    """Present the first photographs' maps. Crops are loaded only if `context.show_faces` is true."""
    faces = context.recordings.faces if context.show_faces else None
    photographs = (
        context.explanations["grad_cam"]
        .join(context.samples.filter(output=MAIN_OUTPUT), on="sample")
        .sort("sample")
        .head(_MAX_PHOTOGRAPHS)
    )
    heatmaps = [
        FaceHeatmap(
            values,
            probability,
            None if faces is None else load_face_crop(faces.row(index, named=True))["crop"],
        )
        for index, values, probability in photographs.select("sample", "heat", "probability").rows()
    ]
    background = "each photograph" if context.show_faces else "the outline of a face for each photograph"
    plot = Plot(
        "grad-cam",
        f"Where the networks looked (Grad-CAM), drawn on {background}, with its own score. Red marks what "
        "pulled that score toward the group named. Red on hair, clothes or background is a reason to "
        "distrust it.",
        partial(plot_face_heatmaps, heatmaps, context.class_names),
    )
    probabilities = context.samples.group_by(member="output").agg(pl.mean("probability"))
    members = context.explanations["weights"].join(probabilities, on="member", maintain_order="left")
    return Section(_PACKAGE, "explanation.html", {"heatmap_plot": plot, "members": members.to_dicts()})
