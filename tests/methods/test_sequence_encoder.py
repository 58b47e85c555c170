from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from builders import build_fixation_cohort

from gazefold.methods._sequences import extraction
from gazefold.methods._sequences.encoder import SequenceEncoder
from gazefold.methods.base import Unscorable

LABELS = np.arange(10) % 2
IS_FIRST_PARTICIPANT = pl.col("participant") == "P000"


def prepare_cohort(trials=(), **columns):
    recordings = build_fixation_cohort(5, 5).recordings
    modified = replace(
        recordings,
        fixations=recordings.fixations.with_columns(**columns),
        trials=recordings.trials.with_columns(**dict(trials)),
    )
    return {
        participant_id: extraction.prepare_sequences(selected)
        for participant_id, selected in modified.split_by_participant().items()
    }


def test_features_are_standardized_and_mean_imputed():
    arrays = prepare_cohort(pupil_mm=pl.when(~IS_FIRST_PARTICIPANT).then(pl.col("x_px") / 100))
    encoder = SequenceEncoder.fit(arrays, LABELS, 3)
    features = encoder.transform(arrays).features
    assert encoder.features == ["x_px", "y_px", "duration_ms", "pupil_mm"]
    assert not features[:36, 3].any()
    np.testing.assert_allclose([features[36:, 3].std(), features[:, 0].std()], 1, atol=1e-4)
    np.testing.assert_allclose(features.mean(axis=0), 0, atol=1e-4)


def test_inputs_missing_in_one_class_are_not_selected():
    is_one_class = pl.col("participant").str.slice(1).cast(int) % 2 == 0
    arrays = prepare_cohort(
        pupil_mm=pl.when(is_one_class).then("x_px"), aoi=pl.when(is_one_class).then(pl.lit("eyes"))
    )
    encoder = SequenceEncoder.fit(arrays, LABELS, 3)
    assert "pupil_mm" not in encoder.features and encoder.grid == 3


@pytest.mark.parametrize(("has_degrees", "unit"), [(pl.lit(True), "deg"), (~IS_FIRST_PARTICIPANT, "px")])
def test_degrees_are_used_only_if_all_participants_have_them(has_degrees, unit):
    arrays = prepare_cohort({"px_per_deg": pl.when(has_degrees).then(40.0)})
    assert SequenceEncoder.fit(arrays, LABELS, 3).features == [f"x_{unit}", f"y_{unit}", "duration_ms"]


def test_aoi_codes_are_consistent_across_participants():
    aoi = pl.when(IS_FIRST_PARTICIPANT).then(pl.lit("œil")).when(pl.col("x_px") > 500).then(pl.lit("mouth"))
    undefined = pl.col("trial") == 3
    arrays = prepare_cohort(
        {"aois": pl.when(~undefined).then(pl.lit(["mouth"]))}, aoi=pl.when(~undefined).then(aoi)
    )
    aoi = pl.when(undefined).then(pl.lit("AOIs not defined")).otherwise(aoi)
    sequences = SequenceEncoder.fit(arrays, LABELS, 3).transform(arrays)
    expected = build_fixation_cohort(5, 5).recordings.fixations.select(aoi.fill_null("No AOI")).to_series()
    assert [sequences.aoi_names[code] for code in sequences.aoi] == expected.to_list()


@pytest.mark.parametrize(
    ("x", "y", "cell"),
    [(990.0, 10.0, "Row 1, column 3"), (0.0, 800.0, "Row 3, column 1"), (-1.0, 400.0, "Off the grid")],
)
def test_screen_grid_replaces_missing_aois(x, y, cell):
    sequences = SequenceEncoder.fit(prepare_cohort(), LABELS, 3).transform(prepare_cohort(x_px=x, y_px=y))
    assert {sequences.aoi_names[code] for code in sequences.aoi} == {cell}


def test_grid_covers_training_gaze_without_screen_size():
    unknown = dict.fromkeys(("screen_width_px", "screen_height_px"), pl.lit(None, pl.Float64))
    arrays = prepare_cohort(unknown, x_px=pl.col("x_px") / 1000 - 7)
    counts = np.bincount(SequenceEncoder.fit(arrays, LABELS, 2).transform(arrays).aoi)
    assert counts[:4].min() > 30 and counts[4] < 10


def test_trial_over_fixation_limit_is_unscorable(monkeypatch):
    monkeypatch.setattr(extraction, "MAX_FIXATIONS_PER_TRIAL", 11)
    with pytest.raises(Unscorable, match="12 fixations, and the limit is 11"):
        prepare_cohort()
