"""Report sections of the scanpath image methods."""

from collections.abc import Sequence
from functools import partial

import polars as pl

from gazefold.methods.glcf.result import ImageSummary, ScoredImage
from gazefold.report.section import Plot, Section
lazy from gazefold.methods.glcf import plots

_PACKAGE = "gazefold.methods.glcf"


def build_summary_section(
    summary: ImageSummary,
    method_label: str,
    class_names: Sequence[str],
    *,
    is_untrained: bool,
    uses_class_token: bool,
) -> Section:
    context = {
        "summary": summary,
        "class_names": class_names,
        "is_untrained": is_untrained,
        "uses_class_token": uses_class_token,
        "probability_plot": Plot(
            f"{method_label}-images",
            "Each image's probability (small marks), and their mean for each participant (large marks).",
            partial(plots.plot_image_probabilities, summary, class_names),
        ),
        "gate_plot": summary.gate
        and Plot(
            f"{method_label}-gate",
            "Each participant's mean gate weight.",
            partial(plots.plot_gate_weights, summary.gate, class_names),
        ),
        "example_plot": Plot(
            f"{method_label}-maps",
            "The lowest- and the highest-scored image of each group, brightened.",
            partial(plots.plot_scored_images, summary.examples, class_names),
        ),
        "mean_map_plot": Plot(
            f"{method_label}-mean-maps",
            "The same maps, averaged over each group's participants.",
            partial(plots.plot_mean_maps, summary, class_names),
        ),
    }
    return Section(_PACKAGE, "section.html", context)


def build_explanation_section(
    examples: pl.DataFrame, probabilities: pl.Series, class_names: Sequence[str]
) -> Section:
    """Present one participant's `examples` table and per-image `probabilities`."""
    images = [ScoredImage.model_validate(row, extra="ignore") for row in examples.to_dicts()]
    is_subset = len(probabilities) > len(images)
    caption = "The lowest-, middle- and highest-scored images" if is_subset else "The participant's scanpath"
    caption += ", brightened."
    if images[0].patch_log_odds is not None:
        caption += " The colours show each patch's term in the score. "
        caption += "They describe the network, not the child's vision."
    plot = Plot("reasons", caption, partial(plots.plot_scored_images, images, class_names, show_gate=False))
    context = {"probabilities": probabilities, "source": images[0].source, "example_plot": plot}
    return Section(_PACKAGE, "explanation.html", context)
