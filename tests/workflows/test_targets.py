"""Measures, continuous outcomes, three classes and provided predictions, through the workflows."""

import re
import shutil
import tomllib

import numpy as np
import polars as pl
import pytest
import tomlkit
from measure_studies import TARGETS, write_measure_study
from sklearn.linear_model import LogisticRegression, Ridge

import gazefold
from gazefold.exceptions import InputError
from gazefold.methods.reporting import ExplanationContext


@pytest.fixture(scope="module")
def continuous_run(tmp_path_factory):
    directory = tmp_path_factory.mktemp("continuous")
    return gazefold.run(
        write_measure_study(directory, "continuous"), ["auto", "features", Ridge()], directory / "out"
    )


def test_a_continuous_run_reports_the_correlation_of_its_predictions(continuous_run):
    assert continuous_run.predictions.columns == ["method", "participant", "outcome", "prediction"]
    for name in ("auto", "features", "Ridge"):
        rows = continuous_run.predictions.filter(method=name)
        metrics = continuous_run.figures["methods"][name]["metrics"]
        assert metrics["r"]["value"] == pytest.approx(np.corrcoef(rows["outcome"], rows["prediction"])[0, 1])
        assert metrics["r2"]["value"] > 0.6
        assert continuous_run.figures["audit"]["methods"][name]["conclusion"] == "adds"
    assert "r" in continuous_run.figures["audit"]["baselines"]["confound:all"]
    assert "ROC" not in re.sub(
        r"(?s)<(svg|style).*?</\1>|data:[^\"]*", "", continuous_run.report.read_text("utf-8")
    )


def test_a_continuous_report_describes_the_outcome_and_no_groups(continuous_run):
    (group,) = continuous_run.figures["cohort"]["groups"]
    outcomes = continuous_run.predictions.filter(method="auto")["outcome"]
    assert group["outcome"]["median"] == pytest.approx(outcomes.median())
    assert "no group" not in continuous_run.report.read_text("utf-8")


def test_the_verdict_names_a_pair_of_classes_at_chance(tmp_path):
    path = write_measure_study(tmp_path, "multiclass")
    sheet = pl.read_csv(path.with_name("sheet.csv")).sort("severity")
    sheet.with_columns(group=pl.Series(["TD", "DD"] * 16 + ["ASD"] * 16)).write_csv(
        path.with_name("sheet.csv")
    )
    study = gazefold.read_study(path)
    audit = gazefold.audit_evaluation(gazefold.cross_validate(study, gazefold.load_cohort(study)))
    headline, _, separated, not_separated, *_ = audit.verdict["auto"]
    assert "separates TD, DD and ASD on average" in headline
    assert re.fullmatch(r"It separates ASD from TD \(.*\) and ASD from DD \(.*\)\.", separated)
    assert not_separated.startswith("It was not shown to separate DD from TD (")


def test_three_classes_have_named_labels_and_probabilities(tmp_path):
    results = gazefold.run(
        write_measure_study(tmp_path, "multiclass"), LogisticRegression(), tmp_path / "out"
    )
    columns = ["probability_TD", "probability_DD", "probability_ASD"]
    assert results.predictions.columns == ["method", "participant", "label", *columns]
    assert set(results.predictions["label"]) == {"TD", "DD", "ASD"}
    assert results.predictions[columns].sum_horizontal().to_numpy() == pytest.approx(1, abs=1e-5)
    method = results.figures["methods"]["LogisticRegression"]
    assert np.sum(method["confusion"], axis=1).tolist() == [16, 16, 16]
    assert method["metrics"]["roc_auc:TD vs ASD"]["value"] > 0.95


@pytest.mark.parametrize("target", ["multiclass", "continuous"])
def test_a_measure_that_only_reflects_age_does_not_add(tmp_path, target):
    study = gazefold.read_study(write_measure_study(tmp_path, target, is_confounded=True))
    audit = gazefold.audit_evaluation(gazefold.cross_validate(study, gazefold.load_cohort(study)))
    assert audit.methods["auto"].conclusion in ("not-shown-to-add", "inseparable")


def test_outcome_column_is_not_a_confounder(tmp_path):
    path = write_measure_study(tmp_path, 'outcome = "age"', is_confounded=True)
    path.write_text(path.read_text().replace("permutations = 0", "permutations = 19"))
    study = gazefold.read_study(path)
    audit = gazefold.audit_evaluation(gazefold.cross_validate(study, gazefold.load_cohort(study), "features"))
    assert audit.methods["features"].conclusion == "unchecked"
    assert audit.methods["features"].permutation.to_dict()["r"] > 0.9


@pytest.mark.parametrize("method", ["normative", LogisticRegression()])
def test_a_classifier_refuses_a_continuous_outcome(tmp_path, method):
    with pytest.raises(InputError, match='cannot predict the continuous outcome "severity"'):
        gazefold.run(write_measure_study(tmp_path, "continuous"), method, tmp_path / "out")


@pytest.mark.parametrize(
    ("target", "column"), [("multiclass", "probability_ASD"), ("continuous", "prediction")]
)
def test_a_saved_model_scores_and_validates_new_participants(tmp_path, target, column):
    gazefold.train(
        write_measure_study(tmp_path / "first", target), "auto", model := tmp_path / "model.gazefold"
    )
    study = write_measure_study(
        tmp_path / "second", TARGETS[target].replace('"TD", "DD"', '"DD", "TD"'), seed=1
    )
    measures = pl.read_csv(path := study.with_name("measures.csv"))
    measures.with_columns(signal=pl.when(pl.col("child") != "P00").then("signal")).head(8).write_csv(
        new_path := tmp_path / "measures.csv"
    )
    scores = gazefold.predict(model, new_path, tmp_path / "scores").predictions
    assert scores[column][0] is None
    assert '"signal", which these data lack' in scores["note"][0]
    path.write_text(path.read_text().replace("signal", "SIGNAL"))
    validation = gazefold.predict(model, study, tmp_path / "validation")
    assert validation.predictions.filter(method="auto")[column][1:8].equals(scores[column][1:])
    assert np.corrcoef(scores[column][1:], measures["signal"][1:8])[0, 1] > 0.7
    assert next(iter(validation.result.methods["auto"].metrics.values())).value > 0.8


def test_auditing_the_predictions_of_a_run_reproduces_its_metrics(continuous_run, tmp_path):
    path, directory = tmp_path / "scores.csv", continuous_run.output_directory
    rows = continuous_run.predictions.filter(pl.col("method").is_in(["auto", "confound:all"]))
    rows.with_columns(pl.col("participant").str.to_lowercase()).reverse().write_csv(path, separator=";")
    results = gazefold.audit(directory.parent, path, tmp_path / "out")
    assert list(results.result.methods) == ["auto"]
    assert results.result.methods["auto"].metrics == continuous_run.result.methods["auto"].metrics
    assert not re.search("trained|never saw|held-out|saved model", results.report.read_text("utf-8"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("participant,probability\nP00,0.2\nP01,64\n", "row 3: probability is 64; expected a probability"),
        ("participant,probability\nP00,0.2\np00,0.3\n", 'row 3: participant "P00" already has a prediction'),
        ("participant,value\nP00,0.2\n", 'no column "probability"'),
        ("child,score\nX1,0.2\nX2,0.3\n", 'too few.*IDs such as "X1"'),
    ],
)
def test_invalid_predictions_are_refused_with_their_cause(tmp_path, text, message):
    (tmp_path / "scores.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        gazefold.audit(write_measure_study(tmp_path, "binary"), tmp_path / "scores.csv", tmp_path / "out")


@pytest.mark.parametrize("target", [{"outcome": "severity"}, {"label": "arm", "classes": ["A", "B", "C"]}])
def test_gaze_and_measures_together_explain_a_prediction(small_study, tmp_path, target):
    path = shutil.copytree(small_study.parent, tmp_path / "study") / "study.toml"
    document = tomllib.loads(path.read_text("utf-8"))
    settings = document["participants"]
    sheet = pl.read_csv(path.with_name(settings["file"])).with_columns(
        severity=pl.row_index() * 1.5, arm=pl.Series(["A", "B", "C"] * 7)[:20]
    )
    sheet.write_csv(path.with_name(settings["file"]))
    scores = sheet.select(settings["id"], lab_score=pl.col("severity") + pl.row_index() % 3 * 8)
    scores.write_csv(path.with_name("scores.csv"))
    identifiers = {"file": settings["file"], "id": settings["id"]}
    document |= {"measures": [{"files": "scores.csv"}], "evaluation": {"folds": 2, "repeats": 1}}
    path.write_text(tomlkit.dumps(document | {"participants": identifiers | target}), "utf-8")
    study = gazefold.read_study(path)
    cohort = gazefold.load_cohort(study)
    evaluation = gazefold.cross_validate(study, cohort)
    features = [row.feature for row in evaluation.results["auto"].details.importance]
    assert "lab_score" in features[:3]
    assert any("fixation" in name for name in features)
    method, held_out = evaluation.methods["auto"].method, evaluation.methods["auto"].held_out
    participant_id, recordings = next(iter(cohort.recordings.split_by_participant().items()))
    tables = {name: table.filter(participant=participant_id) for name, table in held_out.explanations.items()}
    samples = held_out.samples.filter(participant=participant_id)
    context = ExplanationContext(tables, samples, recordings, cohort.target.class_names, target=cohort.target)
    assert "Lab score" in method.build_explanation(context).render_html()
    analysis = gazefold.GazeDensityAnalysis()
    assert analysis.is_applicable(cohort)
    viewer_counts = np.max([span.viewer_counts for span in analysis.compute(cohort).spans], axis=0)
    assert viewer_counts.tolist() == ([7, 6] if cohort.target.class_names else [10, 10])
