"""Paradigms and AOI-Net's sections, from a study's files to its report and a saved model."""

import numpy as np
import polars as pl
import pytest
from builders import build_fixation_cohort

import gazefold
from gazefold.analyses.paradigms.analysis import ParadigmAnalysis
from gazefold.config.study import Study
from gazefold.evaluation.cross_validation import MethodEvaluation
from gazefold.evaluation.experiment import CrossValidation
from gazefold.evaluation.pooling import pool_participants
from gazefold.evaluation.runner import JobRunner
from gazefold.methods.base import scores
from gazefold.methods.reporting import HeldOutPredictions
from gazefold.persistence.model_file import load_model
from gazefold.simulation.cohort import Simulation
from gazefold.simulation.revisits import simulate_revisits
from gazefold.workflows.predict import score_participant

SETTINGS = """
[stimuli.paradigms]
"<b>first</b>" = ["face 01", "Face 02"]
rare = "face 03"
misspelt = "fcae*"

[evaluation]
folds = 2
repeats = 2
model_per_paradigm = true

[methods.aoi-net]
epochs = 2

[methods.rocket]
kernels = 20
"""


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    path = simulate_revisits(tmp_path_factory.mktemp("revisits"), Simulation(6, 6, stimuli=4))
    path.write_text(path.read_text() + SETTINGS)
    controls = pl.read_csv(path.parent / "participants.csv").filter(group="TD")["id"].to_list()
    fixations = pl.read_csv(path.parent / "fixations.csv")
    fixations = fixations.filter((pl.col("picture") != "face 03") | pl.col("id").is_in(controls))
    fixations.with_columns(pl.col("area").replace("eyes", "<i>$eyes$")).write_csv(
        path.parent / "fixations.csv"
    )
    return path


def test_report_contains_graphs_importance_gate_and_paradigms(study, tmp_path):
    results = gazefold.run(study, ["aoi-net", "rocket"], tmp_path, device="cpu")
    details = results.figures["methods"]["aoi-net"]["details"]
    fixations = pl.read_csv(study.parent / "fixations.csv").join(
        pl.read_csv(study.parent / "participants.csv"), on="id"
    )
    for graph, group in zip(details["graphs"], ("TD", "ASD"), strict=True):
        share = pl.col("duration").filter(pl.col("area") == "mouth").sum() / pl.sum("duration")
        expected = fixations.filter(group=group).group_by("id").agg(share)["duration"].mean()
        assert {n["aoi"]: n["attention"] for n in graph["nodes"]}["mouth"] == pytest.approx(
            expected, abs=1e-4
        )
        outgoing_probabilities = [edge["strength"] for edge in graph["edges"] if edge["source"] == "mouth"]
        assert len(outgoing_probabilities) == 4 and sum(outgoing_probabilities) == pytest.approx(1, abs=1e-4)
    assert len(details["importance"]) == 4 and not details["grid"]
    assert [len(group["structural"]) for group in details["gate"]] == [6, 6]

    analysis = results.figures["analyses"]["paradigms"]
    assert (analysis["unmatched"], analysis["ungrouped"]) == (["fcae*"], ["face 04"])
    first, rare = analysis["methods"]["aoi-net"]["own_model"]
    assert first["participants"] == 12 and "too few ASD" in rare["reason"]
    page = results.report.read_text(encoding="utf-8")
    assert "Of 40 random features" in page
    assert "&lt;b&gt;first" in page and "<b>first" not in page and "fcae*" in page
    assert all((tmp_path / "figures" / f"aoi-net-{n}.png").exists() for n in ("behaviour", "aois", "gate"))


@pytest.mark.parametrize(
    ("method", "expected_text"), [("aoi-net", "&lt;i&gt;$eyes$"), ("rocket", "over 3 trials")]
)
def test_saved_model_explains_one_participant(method, expected_text, study, tmp_path):
    gazefold.train(study, method, tmp_path / "model", device="cpu")
    new_fixations = pl.read_csv(study.parent / "fixations.csv").head(72).with_columns(id=pl.lit("new"))
    new_fixations.with_columns(pl.col("x", "y", "duration").reverse()).write_csv(tmp_path / "new.csv")
    explanation_html = score_participant(load_model(tmp_path / "model"), [tmp_path / "new.csv"]).reasons_html
    assert expected_text in explanation_html and "<circle" in explanation_html


def test_paradigm_analysis_pools_samples_of_any_method():
    cohort = build_fixation_cohort(4, 4)
    rows = cohort.recordings.trials.join(cohort.participants, on="participant")
    # Correct on picture 1, incorrect by a larger margin on picture 2, and 0.5 on picture 3.
    effect = np.array([0.2, -0.4, 0])[rows["trial"].to_numpy() - 1] * (2 * rows["label"].to_numpy() - 1)
    samples = scores(rows["participant"], 0.5 + effect, stimulus=rows["stimulus"]).with_columns(repeat=0)
    held_out = HeldOutPredictions(pool_participants(samples, cohort), samples, {})
    methods = {"any": MethodEvaluation(None, {}, held_out, {})}
    study = Study(stimuli={"paradigms": {"one": "* 1", "two": "picture 2", "all": "*"}})
    result = (
        ParadigmAnalysis().compute(CrossValidation(study, cohort, methods, [], JobRunner())).methods["any"]
    )
    aucs = [
        [row.metrics and row.metrics["roc_auc"].value for row in paradigm_rows]
        for paradigm_rows in (result.alone, result.missing, result.separate_models)
    ]
    assert aucs == [[1, 0, 0], [0, 1, None], []]
