from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from audit_builders import audit_scores
from builders import build_fixation_cohort

from gazefold.analyses.audit.calibration_error import infer_calibration_error, measure_calibration_error
from gazefold.analyses.audit.design import find_confounders
from gazefold.analyses.audit.tracking import measure_gaps, measure_noise
from gazefold.core.cohort import Recordings
from gazefold.stats.metrics import compute_roc_auc


def update_table(cohort, name, **columns):
    table = getattr(cohort.recordings, name).with_columns(**columns)
    return replace(cohort, recordings=replace(cohort.recordings, **{name: table}))


def select_by_class(cohort, case_value, control_value):
    is_case = pl.col("participant").is_in(cohort.participants.filter(label=1)["participant"].to_list())
    return pl.when(is_case).then(pl.lit(case_value)).otherwise(pl.lit(control_value))


def get_values(cohort, table, name):
    return cohort.participants.join(table, "participant", maintain_order="left")[name].to_numpy()


def build_object_cohort(case_preference=(1, 1, 1, 1)):
    """Everyone fixates the same four objects. Cases choose them with the odds `case_preference`."""
    cohort, rng = build_fixation_cohort(length=60), np.random.default_rng(0)
    fixations = cohort.recordings.fixations
    is_case = fixations.select(select_by_class(cohort, True, False)).to_series().to_numpy()
    case_choices = rng.choice(4, len(is_case), p=np.divide(case_preference, sum(case_preference)))
    objects = np.array([[250, 200], [750, 250], [300, 600], [700, 550]])
    x, y = rng.normal(objects[np.where(is_case, case_choices, rng.choice(4, len(is_case)))], 25).T
    return update_table(cohort, "fixations", x_px=x, y_px=y)


@pytest.mark.parametrize(
    ("confound", "column", "values"),
    [("geometry", "px_per_deg", (33.0, 40.0)), ("eyes", "eyes", ("left", "both"))],
)
def test_setup_difference_is_inseparable(confound, column, values):
    cohort = build_fixation_cohort()
    cohort = update_table(cohort, "trials", **{column: select_by_class(cohort, *values)})
    audit = audit_scores(cohort, cohort.participants["label"].to_numpy() - 0.5)
    assert audit.methods["given"].conclusion == "inseparable"
    assert (
        f"coincides with {audit.baselines[f'confound:{confound}'].description}" in audit.verdict["given"][0]
    )


def test_offset_and_gain_are_recovered_without_labels():
    cohort = build_object_cohort()
    cohort = update_table(
        cohort,
        "fixations",
        x_px=pl.col("x_px") + select_by_class(cohort, 30, 0),
        y_px=(pl.col("y_px") - 400) * select_by_class(cohort, 0.85, 1) + 400,
    )
    errors, is_case = infer_calibration_error(cohort.recordings), cohort.participants["label"].to_numpy() == 1
    offset, gain = (get_values(cohort, errors, name) for name in ("offset_x", "gain_y"))
    assert 1000 * (offset[is_case].mean() - offset[~is_case].mean()) == pytest.approx(30, abs=3)
    assert gain[is_case].mean() / gain[~is_case].mean() == pytest.approx(0.85, abs=0.02)

    assert "inferred calibration error" in find_confounders(cohort)
    verdict = " ".join(audit_scores(cohort, is_case - 0.5).verdict["given"])
    assert "can be behaviour as well as calibration" in verdict and "targets at known positions" in verdict


def test_preference_for_an_object_is_not_an_offset():
    cohort = build_object_cohort(case_preference=(4, 1, 1, 1))
    offset = 1000 * get_values(cohort, infer_calibration_error(cohort.recordings), "offset_x")
    assert np.abs(offset).max() < 8  # the cases' mean position differs by 107 px


def test_measured_calibration_error_replaces_inferred_one():
    cohort = build_object_cohort()
    measured = update_table(cohort, "trials", calibration_error_deg=select_by_class(cohort, 1.2, 0.4))
    assert measure_calibration_error(measured.recordings).columns == ["participant", "calibration_error_deg"]
    constant = update_table(cohort, "trials", calibration_error_deg=0.0)
    assert "offset_x" in measure_calibration_error(constant.recordings).columns


def test_gaps_distinguish_flickers_from_blinks_at_equal_data_loss():
    row = np.arange(1000)
    masks = {"blinks": row % 200 // 20 == 5, "flickers": row % 20 // 2 == 5}
    keys = {"visit": "1", "trial": 1}
    samples = pl.concat(
        pl.DataFrame({"participant": name, **keys, "time_ms": 10.0 * row, "x_px": np.where(mask, np.nan, 1)})
        for name, mask in masks.items()
    ).fill_nan(None)
    trials = pl.DataFrame(
        {"participant": list(masks), **keys, "rate_hz": 100.0, "recorded_ms": 10_000.0, "lost_ms": 1000.0}
    )
    gaps = measure_gaps(Recordings(samples=samples, trials=trials)).sort("participant")
    assert gaps.drop("participant").to_numpy() == pytest.approx(
        np.array([[200, 5 / 9, 0], [20, 50 / 9, 50 / 9]])
    )


def test_noise_detects_one_eye_in_a_table_of_merged_eyes(small_cohort):
    # The simulated noise is 4 px. As much again gives √2 times that, as one eye has against the mean of two.
    noise = np.random.default_rng(0).normal(0, 4, (2, small_cohort.recordings.samples.height))
    columns = {
        name: pl.col(name) + pl.Series(values) * select_by_class(small_cohort, 1, 0)
        for name, values in zip(("x_px", "y_px"), noise, strict=True)
    }
    table = measure_noise(update_table(small_cohort, "samples", **columns).recordings)
    assert (
        compute_roc_auc(
            small_cohort.participants["label"].to_numpy(), get_values(small_cohort, table, "noise")
        )
        == 1
    )
