"""A model of measures alone recognizes its training participants, and no one else."""

import numpy as np
import polars as pl
import pytest
from measure_studies import write_measure_study

import gazefold
from gazefold.persistence.measure_fingerprints import MeasureFingerprints


def draw_measures(seed, count, decimals, prefix="P"):
    scores = np.random.default_rng(seed).uniform(0, 100, count).round(decimals)
    return pl.DataFrame({"participant": [f"{prefix}{index}" for index in range(count)], "score": scores})


def count_matches(fingerprints, measures):
    return sum(map(fingerprints.matches_participant, measures.iter_slices(1)))


def test_validation_refuses_renamed_training_participants(tmp_path):
    gazefold.train(
        study := write_measure_study(tmp_path / "first", "continuous"), "features", tmp_path / "model"
    )
    with pytest.raises(
        gazefold.InputError, match=r"score 0 participants.* Refused 48: The model was trained on"
    ):
        gazefold.predict(tmp_path / "model", study, tmp_path / "out")
    new_study = write_measure_study(tmp_path / "new", "continuous", seed=1)
    new_study.write_text(new_study.read_text().replace('age = "age"', ""))
    old_rows, new_rows = (pl.read_csv(path.with_name("measures.csv")) for path in (study, new_study))
    mixed = pl.concat([old_rows.tail(3), new_rows.tail(45)]).with_columns(new_rows["child"], extra=1.0)
    mixed["extra", "noise", "child", "signal"].write_csv(
        new_study.with_name("measures.csv"), float_precision=12
    )
    predictions = gazefold.predict(tmp_path / "model", new_study, tmp_path / "out").predictions
    assert predictions.filter(pl.col("prediction").is_null())["participant"].to_list() == [
        "P00",
        "P01",
        "P02",
    ]


def test_validation_refuses_a_renamed_study_of_one_short_measure(tmp_path):
    study = write_measure_study(tmp_path, "continuous")
    measures = pl.read_csv(study.with_name("measures.csv")).select("child", pl.col("signal").round(3))
    measures.write_csv(study.with_name("measures.csv"))
    gazefold.train(study, "features", tmp_path / "model")
    for path in tmp_path.glob("*.csv"):
        path.write_text(path.read_text().replace("\nP", "\nQ"))
    with pytest.raises(gazefold.InputError, match="training participants under other IDs"):
        gazefold.predict(tmp_path / "model", study, tmp_path / "out")


@pytest.mark.parametrize("decimals", [0, 1, 2, 3, 8])
@pytest.mark.parametrize("count", [20, 400])
def test_equal_values_by_chance_identify_no_one(count, decimals):
    training = draw_measures(0, count, decimals)
    fingerprints = MeasureFingerprints.from_measures(training, ["score"])
    assert count_matches(fingerprints, training) == count
    new_measures = draw_measures(1, 400, decimals, prefix="Q")
    assert count_matches(fingerprints, new_measures) == 0
    assert fingerprints.describe_overlap(new_measures) is None
