"""Models saved in format 1 must give these scores in every later release. Never regenerate the files."""

from pathlib import Path

import pytest

from gazefold.methods.fitting import State
from gazefold.methods.rocket.method import Rocket
from gazefold.persistence.migration import FORMAT_1_ADAPTIVE_PARAMETERS, migrate_format_1_card
from gazefold.persistence.model_file import load_model, save_model
from gazefold.workflows.predict import score_participant

FIXTURE_DIRECTORY = Path(__file__).parent / "format-1"


@pytest.mark.parametrize(("method", "probability"), [("auto", 0.296685), ("features", 0.055646)])
def test_format_1_model_reproduces_score(method, probability):
    score = score_participant(
        load_model(FIXTURE_DIRECTORY / f"{method}.gazefold"),
        [FIXTURE_DIRECTORY / "child.csv"],
        age=6,
        sex="male",
    )
    assert score.probability == pytest.approx(probability, abs=1e-4)
    assert score.confidence.participants > 0


@pytest.mark.parametrize(
    ("ending", "conclusion"),
    [
        ("was not shown to separate ASD from TD better than chance.", "not-above-chance"),
        ("separates ASD from TD, but the group coincides with the site: this study", "inseparable"),
        ("separates ASD from TD, but was not shown to add anything to age.", "not-shown-to-add"),
        ("separates ASD from TD, and adds to what the measured confounds tell.", "adds"),
        ("separates ASD from TD, but no confound could be checked.", "unchecked"),
    ],
)
def test_conclusion_is_derived_from_the_verdict(ending, conclusion):
    card = migrate_format_1_card({"verdict": [f'The method "auto" {ending}', "Its ROC-AUC was 0.7."]})
    assert card["conclusion"] == conclusion


def test_migration_writes_every_detector_parameter():
    parameters = load_model(FIXTURE_DIRECTORY / "auto.gazefold").study.detection.adaptive
    assert parameters.model_dump() == FORMAT_1_ADAPTIVE_PARAMETERS


def test_method_hook_migrates_format_1_only(monkeypatch, tmp_path):
    def double_kernels(self, settings, state):
        return settings | {"kernels": 2 * settings["kernels"]}, State(state.arrays, state.values | {"new": 1})

    monkeypatch.setattr(Rocket, "migrate_format_1", double_kernels)
    migrated = load_model(FIXTURE_DIRECTORY / "rocket.gazefold")
    save_model(migrated, tmp_path / "format-2.gazefold")
    for model in (migrated, load_model(tmp_path / "format-2.gazefold")):
        assert (model.method.settings.kernels, model.state.values["new"]) == (100, 1)
        assert model.study == migrated.study
