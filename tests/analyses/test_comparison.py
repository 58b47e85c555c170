"""The section that shows several methods side by side, and the time estimate of `-m all`."""

from dataclasses import replace

import pytest
from builders import build_fixation_cohort, create_quick_method

from gazefold.analyses.comparison.analysis import ComparisonAnalysis
from gazefold.analyses.comparison.plots import plot_fold_metrics
from gazefold.config.evaluation import EvaluationConfig
from gazefold.config.study import read_study
from gazefold.evaluation.experiment import cross_validate_methods
from gazefold.evaluation.method_selection import select_methods
from gazefold.evaluation.time_estimate import log_time_estimate
from gazefold.report.document import Report

LABELS = (
    "aoi-net:depth-3",
    "aoi-net",
    "aoi-net:transformer",
    "aoi-net:no-graph",
    "aoi-net:knn-2",
    "features",
)


@pytest.fixture(scope="module")
def evaluation(small_study):
    study = read_study(small_study).model_copy(update={"evaluation": EvaluationConfig(folds=2, repeats=1)})
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("joblib.cpu_count", lambda: 1)
        return cross_validate_methods(
            study, build_fixation_cohort(6, 6), list(map(create_quick_method, LABELS))
        )


def test_sweeps_order_variants_by_their_setting(evaluation):
    sweeps = ComparisonAnalysis().compute(evaluation).sweeps
    assert [[(point.value, point.method) for point in points] for points in sweeps.values()] == [
        [("2", "aoi-net"), ("3", "aoi-net:depth-3")],
        [("3", "aoi-net:no-graph"), ("Transformer", "aoi-net:transformer")],
    ]


def test_times_are_reported_but_not_serialized(evaluation, tmp_path):
    analysis = ComparisonAnalysis()
    result = analysis.compute(evaluation)
    assert [cost.method for cost in result.costs if cost.fit_s > cost.predict_s > 0] == list(LABELS)
    assert list(result.model_dump()) == ["sweeps"]
    Report("test", [analysis.build_section(result, evaluation)]).write_html(tmp_path)
    assert {path.stem for path in (tmp_path / "figures").iterdir()} == {
        f"comparison-{name}" for name in ("folds", "times", "sweep-1", "sweep-2")
    }
    assert not analysis.is_applicable(
        replace(evaluation, methods={"features": evaluation.methods["features"]})
    )


def test_fold_plot_has_a_mark_for_each_fold(evaluation):
    marks = plot_fold_metrics(evaluation.results).axes[2].collections[0].get_offsets()
    assert marks[:, 0].tolist() == [fold.roc_auc for fold in evaluation.results[LABELS[0]].folds]


def test_time_estimate_is_logged_for_all_methods_only(small_study, small_cohort, caplog):
    for methods in ("timesnet", "all"):
        assert not caplog.text
        selected = select_methods(methods, read_study(small_study), small_cohort, "cpu")
        log_time_estimate(selected, small_cohort.recordings, fit_count=1000)
    assert f"Estimated time for {len(selected)} methods" in caplog.text
    assert "(glcf-net " in caplog.text
