"""The GLCF-Net paper's Fig. 12 and the AOI-Net paper's Figs. 5 to 7, for any run with several methods."""

from collections import defaultdict
from functools import partial

from gazefold._utils.identifiers import get_natural_sort_key
from gazefold.analyses.base import Analysis
from gazefold.analyses.comparison.result import MethodComparison, MethodCost, SweepPoint
from gazefold.evaluation.experiment import CrossValidation
from gazefold.report.section import Plot, Section
lazy from gazefold.analyses.comparison import plots


class ComparisonAnalysis(Analysis[CrossValidation, MethodComparison]):
    """Collects the metrics and times that the methods' cross-validation recorded. It fits nothing."""

    name = "comparison"
    input_type = CrossValidation
    order = 5

    def is_applicable(self, data: CrossValidation) -> bool:
        return len(data.methods) > 1

    def compute(self, data: CrossValidation) -> MethodComparison:
        return MethodComparison(sweeps=_collect_sweeps(data), costs=_collect_costs(data))

    def build_section(self, result: MethodComparison, data: CrossValidation) -> Section:
        context = {
            "costs": result.costs,
            "fold_plot": Plot(
                "comparison-folds",
                "Each test fold's result (small marks), with the mean and the standard deviation over folds.",
                partial(plots.plot_fold_metrics, data.results),
            ),
            "cost_plot": Plot(
                "comparison-times",
                "Accuracy with its 95% interval, beside the median times of a fit and of a prediction.",
                partial(plots.plot_method_costs, result.costs),
            ),
            "sweep_plots": [
                Plot(
                    f"comparison-sweep-{number}",
                    f"{title}: accuracy and ROC-AUC, with 95% intervals.",
                    partial(plots.plot_sweep, title, points),
                )
                for number, (title, points) in enumerate(result.sweeps.items(), start=1)
            ],
        }
        return Section(__package__, "section.html", context)


def _collect_costs(evaluation: CrossValidation) -> list[MethodCost]:
    return [
        MethodCost(
            method=name,
            accuracy=evaluation.results[name].metrics["accuracy"],
            # The median ignores the imports and the warm-up in each process's first fit.
            fit_s=timings["fit_s"].median(),
            predict_s=timings["predict_s"].median(),
            devices=timings["device"].unique().sort().to_list(),
        )
        for name, method_evaluation in evaluation.methods.items()
        if (timings := method_evaluation.held_out.timings) is not None
    ]


def _collect_sweeps(evaluation: CrossValidation) -> dict[str, list[SweepPoint]]:
    sweeps = defaultdict(list)
    for name, method_evaluation in evaluation.methods.items():
        if position := method_evaluation.method.get_sweep_position():
            (title, value), metrics = position, evaluation.results[name].metrics
            sweeps[title].append(
                SweepPoint(method=name, value=value, accuracy=metrics["accuracy"], roc_auc=metrics["roc_auc"])
            )
    return {
        title: sorted(points, key=lambda point: get_natural_sort_key(point.value))
        for title, points in sweeps.items()
        if len(points) > 1
    }
