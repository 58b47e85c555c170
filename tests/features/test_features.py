from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from builders import build_fixation_cohort
from PIL import Image

from gazefold import Simulation, convert, simulate_study
from gazefold.features.extraction import compute_participant_features
from gazefold.features.fixation_statistics import add_saccades
from gazefold.features.image_statistics import compute_image_features
from gazefold.features.table import FeatureKey, FeatureTable, align_features, encode_features
from gazefold.methods._tabular.scaler import FeatureScaler
from gazefold.methods.preparation import prepare_participants
from gazefold.methods.registry import create_method


def compute_overall_features(recordings):
    features = compute_participant_features(recordings)
    return {key.column_name: value for key, value in features.items() if key.stimulus is None}


def test_table_keeps_key_parts_that_contain_separators():
    keys = [
        FeatureKey("dwell_share", None, "eyes @ left"),
        FeatureKey("dwell_share", "cat, dog", "face, top"),
    ]
    features = {"a": encode_features({keys[1]: 1.0, keys[0]: 2.0}), "b": encode_features({keys[1]: 3.0})}
    table = FeatureTable.from_arrays(features)
    assert table.keys == keys and table.select_overall().keys == keys[:1]
    assert table.names == ["dwell_share, eyes @ left", "dwell_share @ cat, dog, face, top"]
    np.testing.assert_array_equal(table.values, [[2, 1], [np.nan, 3]])
    np.testing.assert_array_equal(
        align_features(features, [table.names[1], "absent"]), [[1, np.nan], [3, np.nan]]
    )


@pytest.mark.parametrize(
    "half", [pl.col("trial") <= 30, pl.int_range(pl.len()).over("trial") < pl.len().over("trial") / 2]
)
def test_features_are_approximately_invariant_to_recording_duration(tmp_path, half):
    simulation = Simulation(cases=1, controls=0, stimuli=60, trial_ms=20_000, lost=(0, 0), rate_hz=250)
    recordings = convert(simulate_study(tmp_path, simulation))
    before, after = (
        compute_overall_features(recordings),
        compute_overall_features(replace(recordings, fixations=recordings.fixations.filter(half))),
    )
    assert before.keys() == after.keys() and len(before) > 30
    for name, value in before.items():
        tolerance = 0.4 if name.startswith("position_") and name.endswith("deg") else 0.03
        # One value per trial gives a high variance.
        if name.startswith(("first_look", "time_to_first_look")):
            tolerance = 0.15 if "share" in name else 0.6 * value
        assert after[name] == pytest.approx(value, rel=0.1, abs=tolerance), name


def test_no_saccade_crosses_lost_tracking(tmp_path):
    recordings = convert(simulate_study(tmp_path, Simulation(cases=1, controls=0, lost=(0.4, 0.4))))
    table, _ = add_saccades(recordings.fixations, recordings.trials)
    lost = recordings.samples.filter(pl.col("x_px").is_null())["time_ms"].to_numpy()
    ends = (table["start_ms"] + table["duration_ms"]).to_numpy() - 1
    interrupted = np.searchsorted(lost, table["start_ms"][1:]) > np.searchsorted(lost, ends[:-1])
    measured = table["amplitude"].is_not_null().to_numpy()[1:]
    assert interrupted.any() and measured.any() and not (interrupted & measured).any()


def test_stimulus_shown_to_one_class_yields_no_feature():
    cohort = build_fixation_cohort()
    cases = cohort.participants.filter(label=1)["participant"].to_list()
    retained_fixations = cohort.recordings.fixations.filter(
        (pl.col("trial") > 1) | pl.col("participant").is_in(cases)
    )
    prepared, _ = prepare_participants(
        create_method("features"), replace(cohort.recordings, fixations=retained_fixations)
    )
    names = FeatureScaler.fit_transform(prepared, cohort.participants["label"].to_numpy())[0].names
    assert {name.partition(" @ ")[2] for name in names} == {"", "picture 2", "picture 3"}


def write_images(directory, **images):
    for name, image in images.items():
        Image.fromarray(image).save(directory / f"{name}.png")
    return pl.DataFrame(
        {"file": [str(directory / f"{name}.png") for name in images], "checksum": list(images)}
    )


def test_image_features_are_invariant_to_foreground_area(tmp_path):
    thin, thick = np.zeros((2, 80, 80, 3), dtype=np.uint8)
    thin[44:46, 10:70] = thick[43:47, 10:70] = (200, 100, 0)
    assert compute_image_features(write_images(tmp_path, thin=thin, blank=0 * thin)) == pytest.approx(
        compute_image_features(write_images(tmp_path, thick=thick)), abs=0.01
    )
