"""The plots of a run's performance, by kind of target."""

from functools import partial
from typing import cast

from gazefold.core.target import ContinuousTarget
from gazefold.evaluation.experiment import Evaluation
from gazefold.evaluation.method_results import (
    BinaryMethodResult,
    ContinuousMethodResult,
    MulticlassMethodResult,
)
from gazefold.report.section import Plot
lazy from gazefold.evaluation import plots


def build_overview_plots(evaluation: Evaluation) -> list[Plot]:
    """Return the plots that show all methods together."""
    if evaluation.cohort.target.kind != "binary":
        return []
    caption = (
        "ROC curve: the trade-off between sensitivity and specificity as the threshold moves. "
        "Nearer the top left is better."
    )
    results = cast("dict[str, BinaryMethodResult]", evaluation.results)
    return [Plot("roc", caption, partial(plots.plot_roc_curves, results))]


def build_method_plots(method_name: str, evaluation: Evaluation) -> list[Plot]:
    """Return the plots of one method's predictions."""
    target = evaluation.cohort.target
    source = ", from models that never saw them" if evaluation.is_held_out else ""
    match result := evaluation.results[method_name]:
        case BinaryMethodResult():
            return [
                Plot(
                    f"{method_name}-confusion",
                    "Participants classified correctly and incorrectly at the threshold of 0.5.",
                    partial(plots.plot_confusion_matrix, result, target.class_names),
                ),
                Plot(
                    f"{method_name}-probabilities",
                    f"Each participant's probability{source}."
                    + " It treats the two groups as equally common, so it is not anyone's risk."
                    * evaluation.is_held_out,
                    partial(plots.plot_probabilities, result, target.class_names),
                ),
            ]
        case MulticlassMethodResult():
            return [
                Plot(
                    f"{method_name}-confusion",
                    "Participants by their group and by their most probable class.",
                    partial(plots.plot_confusion_matrix, result, target.class_names),
                ),
                Plot(
                    f"{method_name}-roc",
                    "The ROC curve of each pair of classes. Nearer the top left is better.",
                    partial(plots.plot_pairwise_roc_curves, result, target.class_names),
                ),
            ]
        case ContinuousMethodResult():
            return [
                Plot(
                    f"{method_name}-predictions",
                    f"Each participant's prediction{source}. Perfect predictions would lie on the line.",
                    partial(plots.plot_predictions, result, cast("ContinuousTarget", target).name),
                )
            ]
