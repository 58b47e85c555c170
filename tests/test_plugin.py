"""A separately installed package extends gazefold through entry points alone."""

import json
import os
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest

import gazefold

PLUGIN_DIRECTORY = Path(__file__).parent / "example_plugin"
ACME_HEADERS = {"time_ms": "Acme clock [ms]", "x_px": "Acme X", "y_px": "Acme Y", "stimulus": "Acme slide"}


@pytest.fixture(scope="module")
def run_with_plugin(command, tmp_path_factory):
    site_directory = tmp_path_factory.mktemp("site")
    options = ["--quiet", "--no-deps", "--no-index", "--no-build-isolation", "--target", site_directory]
    subprocess.run([sys.executable, "-m", "pip", "install", *options, PLUGIN_DIRECTORY], check=True)
    python_path = os.pathsep.join(filter(None, [str(site_directory), os.environ.get("PYTHONPATH")]))

    def run_command(*arguments):
        result = command(*arguments, env=os.environ | {"PYTHONPATH": python_path})
        assert result.returncode == 0, result.stderr

    return run_command


@pytest.fixture(scope="module")
def acme_study(small_cohort, tmp_path_factory):
    directory = tmp_path_factory.mktemp("acme")
    small_cohort.participants.select("participant", "group").write_csv(directory / "sheet.csv")
    for participant_id, recordings in small_cohort.recordings.split_by_participant().items():
        samples = recordings.samples.select(*ACME_HEADERS).rename(ACME_HEADERS)
        samples.write_csv(directory / f"{participant_id}.acme.csv")
    (directory / "study.toml").write_text(
        'participants = { file = "sheet.csv", id = "participant", label = "group", positive = "ASD" }\n'
        'gaze = [{ files = "{participant}.acme.csv" }]\n'
    )
    return directory


def test_plugin_reader_is_required_for_its_format(acme_study):
    with pytest.raises(gazefold.InputError):
        gazefold.check(acme_study)


def test_plugin_method_and_analysis_reach_the_report(run_with_plugin, acme_study, tmp_path):
    run_with_plugin("run", acme_study, "-m", "duration", "-o", tmp_path)

    results = json.loads((tmp_path / "results.json").read_bytes())
    assert results["methods"]["duration"]["metrics"]["roc_auc"]["value"] > 0.8
    report = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "Duration scores of 20 participants" in report
    assert (tmp_path / "figures" / "duration-histogram.svg").exists()
    assert f"has {results['analyses']['fixation-count']['fixation_count']} fixations" in report


def test_plugin_model_saves_and_loads(run_with_plugin, acme_study, small_cohort, tmp_path):
    run_with_plugin("train", acme_study, "-m", "duration", "-o", tmp_path / "model.gazefold")
    exports = sorted(acme_study.glob("*.acme.csv"))
    run_with_plugin("predict", tmp_path / "model.gazefold", *exports, "-o", tmp_path / "scores")

    predictions = pl.read_csv(tmp_path / "scores" / "predictions.csv")
    labelled = predictions.join(small_cohort.participants, on="participant")
    assert labelled.height == 20
    assert labelled.select(pl.corr("label", "probability")).item() > 0.5
