import json
import shutil
import subprocess
import sys

import polars as pl
import pytest
from sklearn.svm import SVC

import gazefold
from gazefold import SklearnMethod
from gazefold.config.study import read_study
from gazefold.workflows.cross_validation import cross_validate


@pytest.fixture(scope="module")
def results(small_study, tmp_path_factory):
    return gazefold.run(small_study, ["features", SklearnMethod(SVC())], tmp_path_factory.mktemp("results"))


def test_run_writes_tables_figures_and_report(results):
    predictions = pl.read_csv(results.output_directory / "predictions.csv")
    assert predictions.columns == ["method", "participant", "label", "probability"]
    assert predictions.filter(method="features").height == predictions.filter(method="SVC").height == 20
    folds = pl.read_csv(results.output_directory / "folds.csv")
    assert (
        folds.columns == ["repeat", "fold", "participant"] and folds.n_unique(["repeat", "participant"]) == 40
    )
    assert pl.read_csv(results.output_directory / "features.csv").height == 20
    figures = json.loads((results.output_directory / "results.json").read_bytes())
    assert figures["methods"]["features"]["metrics"]["roc_auc"]["value"] > 0.85
    assert figures == results.figures and figures["format"] == 1 and "external" not in figures
    assert figures["comparisons"][0]["second"] == "SVC"
    assert "exports/P001.csv" in figures["checksums"]
    assert {"roc.svg", "roc.png"} <= {path.name for path in (results.output_directory / "figures").iterdir()}
    assert "http" not in results.report.read_text(encoding="utf-8").split("<body>")[0].replace(
        "http-equiv", ""
    )


def test_object_api_reproduces_run_without_writing_files(
    results, small_study, small_cohort, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    evaluation = cross_validate(read_study(small_study), small_cohort, "features")
    expected = results.result.methods["features"]
    assert evaluation.results["features"].to_dict() == expected.to_dict()
    assert "CrossValidation of features" in repr(evaluation)
    assert "roc_auc" in evaluation._repr_html_() and "SVC" in results._repr_html_()
    assert not list(tmp_path.iterdir())


def test_predictions_are_invariant_to_file_and_row_order(results, small_study, tmp_path, monkeypatch):
    monkeypatch.setenv("GAZEFOLD_CACHE", str(tmp_path / "cache"))
    directory = shutil.copytree(small_study.parent, tmp_path / "copy")
    pl.read_csv(directory / "participants.csv").reverse().write_csv(directory / "participants.csv")
    for index, path in enumerate(sorted((directory / "exports").iterdir(), reverse=True)):
        path.rename(path.with_name(f"{index}.csv"))
    reordered_results = gazefold.run(directory, ["features", SklearnMethod(SVC())], tmp_path / "out")
    assert (reordered_results.output_directory / "predictions.csv").read_bytes() == (
        results.output_directory / "predictions.csv"
    ).read_bytes()


def test_user_text_is_escaped_in_html_and_csv(small_study, tmp_path):
    directory = shutil.copytree(small_study.parent, tmp_path / "copy")
    for path in (directory / "participants.csv", *(directory / "exports").iterdir()):
        path.write_text(path.read_text().replace("P001", "=1+1").replace(",TD,", ",<script>$x^$,"))
    results = gazefold.run(directory, "features", tmp_path / "out", repeats=1)
    html = results.report.read_text(encoding="utf-8")
    assert "<script" not in html and "&lt;script&gt;" in html
    assert "'=1+1" in pl.read_csv(results.output_directory / "predictions.csv")["participant"]


def test_invalid_input_exits_with_status_2_and_writes_nothing(command, small_study, tmp_path):
    process = command("run", small_study, "-m", "feature", "-o", tmp_path / "out")
    assert (
        process.returncode == 2
        and 'Did you mean "features"' in process.stderr
        and "Traceback" not in process.stderr
    )
    assert not (tmp_path / "out").exists()


def test_demo_check_and_convert_commands(command, small_study, tmp_path):
    assert str(tmp_path / "results" / "report.html") in command("demo", cwd=tmp_path).stdout
    assert "20 participants" in command("check", small_study).stdout
    command("convert", small_study, "--fixations", tmp_path / "f.parquet", check=True)
    assert pl.read_parquet(tmp_path / "f.parquet")["participant"].n_unique() == 20


@pytest.mark.parametrize(
    ("code", "forbidden_modules"),
    [
        ("import gazefold.cli", {"numpy", "polars", "pydantic"}),
        (
            "import gazefold.workflows.run; from gazefold.methods.registry import *; "
            "[create_method(name) for name in list_method_names()]",
            {"torch", "aeon"},
        ),
    ],
)
def test_slow_libraries_are_imported_lazily(code, forbidden_modules):
    loaded_modules = subprocess.check_output(
        [sys.executable, "-c", f"{code}; import sys; print(*sys.modules)"], text=True
    )
    assert not forbidden_modules & set(loaded_modules.split())


@pytest.mark.parametrize(
    ("name", "scored_count", "min_auc"), [("etsp", 54, 0.80), ("cilia", 51, 0.65), ("ems", 80, 0.85)]
)
def test_auc_on_real_studies(shared_data, tmp_path, name, scored_count, min_auc):
    method = gazefold.run(shared_data / name / "study.toml", "features", tmp_path).figures["methods"][
        "features"
    ]
    assert len(method["participants"]) == scored_count
    assert method["metrics"]["roc_auc"]["value"] >= min_auc


def test_missing_extra_skips_optional_method_and_fails_named_method(small_study, tmp_path, monkeypatch):
    monkeypatch.setattr("gazefold.exceptions.find_spec", lambda module: None)
    figures = gazefold.run(small_study, "all", tmp_path).figures
    assert list(figures["methods"]) == ["auto", "features", "normative"]
    assert {"rocket", "aoi-net", "glcf-net", "vgg19"} <= figures["skipped_methods"].keys()
    with pytest.raises(gazefold.InputError, match=r"pip install .*networks"):
        gazefold.run(small_study, ["features", "aoi-net"], tmp_path)
