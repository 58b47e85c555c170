import json

import numpy as np
import pytest
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

import gazefold
from gazefold import InputError
from gazefold.methods.features.method import FeaturesMethod
from gazefold.persistence.model_file import load_model


def save_modified_copy(source, target, change_arrays=None, **changes):
    arrays = load_file(source)
    with safe_open(source, "numpy") as file:
        metadata = file.metadata() | changes
    if change_arrays:
        change_arrays(arrays)
    save_file(arrays, target, metadata)
    return target


@pytest.mark.parametrize("share", [0, 0.001, 0.1, 0.5, 0.999])
def test_truncated_file_is_rejected(model_file, tmp_path, share):
    content = model_file.read_bytes()
    (tmp_path / "m").write_bytes(content[: int(share * len(content))])
    with pytest.raises(InputError, match="truncated or corrupt"):
        load_model(tmp_path / "m")


def test_any_modified_byte_is_rejected(model_file, tmp_path):
    content = model_file.read_bytes()
    for offset in np.random.default_rng(0).integers(len(content), size=60):
        (tmp_path / "m").write_bytes(
            content[:offset] + bytes([content[offset] ^ 0x11]) + content[offset + 1 :]
        )
        with pytest.raises(InputError, match=r"corrupt|format"):
            load_model(tmp_path / "m")


def test_modified_weights_and_newer_format_are_reported(model_file, tmp_path):
    with pytest.raises(InputError, match="modified"):
        load_model(
            save_modified_copy(model_file, tmp_path / "m", lambda arrays: arrays["state/mean"].fill(0))
        )
    with pytest.raises(InputError, match=r"format 3.*Upgrade"):
        load_model(save_modified_copy(model_file, tmp_path / "m", gazefold_format="3"))


def test_manifest_has_no_participant_id_or_directory(model_file, small_study, small_cohort):
    with safe_open(model_file, "numpy") as file:
        manifest = json.dumps(json.loads(file.metadata()["manifest"]), ensure_ascii=False)
    assert not [
        participant_id for participant_id in small_cohort.participant_ids if participant_id in manifest
    ]
    assert small_study.parent.parent.name not in manifest


def test_card_matches_cross_validation_results(model_file, small_study, tmp_path):
    card, figures = load_model(model_file).card.to_dict(), gazefold.run(small_study, "auto", tmp_path).figures
    assert card["metrics"] == figures["methods"]["auto"]["metrics"]
    assert card["conclusion"] == figures["audit"]["methods"]["auto"]["conclusion"]
    assert card["verdict"] == figures["audit"]["verdict"]["auto"] != []
    assert sum(band["participants"] for band in card["score_bands"]) == 20
    assert sum(band["right"] for band in card["score_bands"]) == 20 * card["metrics"]["accuracy"]["value"]


def test_train_rejects_non_model_output_and_unsaveable_method(small_study, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(InputError, match="not a gazefold model"):
        gazefold.train(small_study, "features", tmp_path / "notes.txt")
    with pytest.raises(InputError, match="cannot be saved"):
        gazefold.train(
            small_study, type("Unsaveable", (FeaturesMethod,), {"saveable": False})(), tmp_path / "m"
        )
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]


def test_train_and_predict_commands(command, small_study, new_study, tmp_path):
    trained = command("train", small_study, "-m", "features", "-o", tmp_path / "m.gazefold")
    assert "ROC-AUC" in trained.stdout, trained.stderr
    scored = command("predict", tmp_path / "m.gazefold", new_study.parent / "exports", "-o", tmp_path)
    assert "P012" in scored.stdout, scored.stderr
    broken = command("predict", small_study, new_study, "-o", tmp_path)
    assert (broken.returncode, "Traceback" in broken.stderr) == (2, False)
