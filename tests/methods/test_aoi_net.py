from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from builders import build_fixation_cohort, compute_held_out_auc

from gazefold.config.study import read_study
from gazefold.evaluation.cross_validation import build_training_set
from gazefold.exceptions import InputError
from gazefold.methods.aoi_net.model import AOINetModel
from gazefold.methods.aoi_net.settings import VARIANTS
from gazefold.methods.aoi_net.stimuli import compute_within_stimulus_weights
from gazefold.methods.registry import create_method
from gazefold.preprocessing.cohort import load_cohort
from gazefold.simulation.cohort import Simulation
from gazefold.simulation.revisits import simulate_revisits


def create_quick_method(label="aoi-net", **settings):
    return create_method(label, {"aoi-net": {"epochs": 2} | settings}, "cpu")


def prepare_recordings(recordings):
    by_participant = recordings.select_participants(
        recordings.fixations["participant"].unique()
    ).split_by_participant()
    return {
        participant_id: create_quick_method().prepare(selected)
        for participant_id, selected in by_participant.items()
    }


@pytest.fixture(scope="module")
def ragged_cohort():
    """Trials of 1 to 30 fixations over three AOIs."""
    cohort = build_fixation_cohort(
        5, 5, trials=4, length=30, family=[f"F{index // 2}" for index in range(10)]
    )
    trial = pl.struct("participant", "trial")
    fixations = cohort.recordings.fixations.filter(
        pl.int_range(pl.len()).over(trial) <= (trial.rle_id() * 7) % 30
    ).with_columns(
        aoi=pl.when(pl.col("x_px") > 550).then(pl.lit("toy")).when(pl.col("y_px") < 400).then(pl.lit("face"))
    )
    fixations = fixations.with_columns(pupil_mm=pl.col("duration_ms").reverse() / 60)
    trials = cohort.recordings.trials.with_columns(aois=["face", "toy"])
    return replace(cohort, recordings=replace(cohort.recordings, fixations=fixations, trials=trials))


def fit_method(method, cohort):
    prepared = prepare_recordings(cohort.recordings)
    return method.fit(build_training_set(method, prepared, cohort, cohort.participant_ids), seed=3), prepared


@pytest.fixture(scope="module")
def variant_fits(ragged_cohort):
    methods = {variant: create_quick_method(f"aoi-net:{variant}") for variant in ("", *VARIANTS)}
    return {variant: (method, *fit_method(method, ragged_cohort)) for variant, method in methods.items()}


@pytest.mark.parametrize("variant", ["", *VARIANTS])
def test_score_is_independent_of_batch(variant, variant_fits, ragged_cohort):
    method, state, prepared = variant_fits[variant]
    batched = method.predict(state, prepared)
    assert batched["probability"].std() > 1e-3
    reversed_order = method.predict(state, dict(reversed(prepared.items()))).sort("participant", "sample")
    np.testing.assert_allclose(reversed_order["probability"], batched["probability"], atol=1e-6)
    trials = ragged_cohort.recordings.fixations.partition_by("participant", "trial")
    for index in (0, 1, 17, 39):
        single = method.predict(
            state, prepare_recordings(replace(ragged_cohort.recordings, fixations=trials[index]))
        )
        assert single["probability"].item() == pytest.approx(batched["probability"][index], abs=1e-6)


def test_each_variant_and_setting_changes_scores(variant_fits, ragged_cohort):
    settings = [{"eta": 0}, {"mu": 5}, {"batch_size": 8}, {"pupil_noise": 1}]
    methods = [create_quick_method(**overrides) for overrides in settings]
    fits = [*variant_fits.values(), *((method, *fit_method(method, ragged_cohort)) for method in methods)]
    outputs = {tuple(method.predict(*inputs)["probability"].round(6)) for method, *inputs in fits}
    assert len(outputs) == len(fits)


def test_training_and_validation_families_are_disjoint(ragged_cohort, monkeypatch):
    encode, encoded_ids = AOINetModel.encode_sequences, []
    monkeypatch.setattr(
        AOINetModel,
        "encode_sequences",
        lambda self, prepared: encoded_ids.append(set(prepared)) or encode(self, prepared),
    )
    fit_method(create_quick_method(), ragged_cohort)
    family = dict(ragged_cohort.participants["participant", "family"].rows())
    trained, validated = ({family[participant_id] for participant_id in group} for group in encoded_ids)
    assert trained and validated and not trained & validated


def test_aoi_contribution_equals_occlusion_effect(ragged_cohort):
    method = create_quick_method(epochs=5)
    state, _ = fit_method(method, ragged_cohort)
    selected = ragged_cohort.recordings.select_participants(["P003"])
    occluded = replace(selected, fixations=selected.fixations.filter(pl.col("aoi").ne_missing("toy")))
    full_probability, occluded_probability = (
        method.predict(state, prepare_recordings(r))["probability"] for r in (selected, occluded)
    )
    tables = method.explain(state, prepare_recordings(ragged_cohort.recordings))
    occluded_probability = np.r_[
        occluded_probability, [0.5] * (len(full_probability) - len(occluded_probability))
    ]  # trials occluded remaining fixations
    row = tables["aois"].filter(participant="P003", aoi="toy").row(0, named=True)
    assert row["contribution"] == pytest.approx(
        full_probability.mean() - occluded_probability.mean(), abs=1e-6
    )
    dwell_share = (
        selected.fixations.filter(aoi="toy")["duration_ms"].sum() / selected.fixations["duration_ms"].sum()
    )
    assert row["dwell_share"] == pytest.approx(dwell_share, abs=1e-5)
    assert tables["fixations"].filter(participant="P003").height == selected.fixations.height


def test_transitions_exclude_trial_boundaries_and_tracking_loss(ragged_cohort):
    method = create_quick_method()
    state, _ = fit_method(method, ragged_cohort)
    selected = ragged_cohort.recordings.select_participants(["P003"])
    fixations = selected.fixations.head(6).with_columns(
        trial=pl.Series([1, 1, 1, 1, 2, 2], dtype=pl.Int32),
        aoi=pl.Series(["face", "face", "toy", None, "toy", "face"]),
        after_saccade=pl.Series([False, True, False, True, True, True]),
    )
    transitions = method.explain(state, prepare_recordings(replace(selected, fixations=fixations)))[
        "transitions"
    ]
    assert transitions["source", "target"].rows() == [("face", "face"), ("toy", "No AOI"), ("toy", "face")]
    np.testing.assert_allclose(transitions["share"], 1 / 3)


def test_weights_balance_classes_within_each_stimulus():
    stimulus, labels = np.array([0, 0, 1, 1, 1, 1, 2, 2, 2]), np.array([1, 1, 0, 1, 1, 1, 0, 0, 1])
    weights = compute_within_stimulus_weights(stimulus, labels)
    np.testing.assert_allclose(np.bincount(stimulus, weights * (2 * labels - 1)), 0, atol=1e-12)
    assert weights[2:].all() and weights.mean() == pytest.approx(1)


def test_stimulus_variant_does_not_learn_stimulus_assignment():
    cohort = build_fixation_cohort(20, 20, trials=4)
    labels = pl.col("participant").replace_strict(dict(cohort.participants["participant", "label"].rows()))
    # Gaze is identical for all participants, but the stimulus equals the label in three of four trials.
    fixations = cohort.recordings.fixations.with_columns(
        stimulus=((labels + (pl.col("trial") == 1)) % 2).cast(str),
        x_px=pl.int_range(pl.len()) % 12 * 80.0,
        y_px=400.0,
        duration_ms=200.0,
    )
    cohort = replace(cohort, recordings=replace(cohort.recordings, fixations=fixations))
    method = create_quick_method("aoi-net:stimulus", epochs=15, patience=15, learning_rate=0.005)
    probability = method.predict(*fit_method(method, cohort))["probability"].to_numpy()
    assert np.ptp(probability) < 0.2  # learning it would give 0.25 and 0.75


def test_separates_groups_that_differ_only_in_revisits(tmp_path):
    cohort = load_cohort(read_study(simulate_revisits(tmp_path, Simulation(20, 20, effect=5, stimuli=8))))
    assert compute_held_out_auc(create_quick_method(epochs=12), cohort, folds=2) > 0.85


def test_even_kernel_size_is_rejected():
    with pytest.raises(InputError, match="kernel_size: must be 3, 5, 7 or 9, not 4"):
        create_quick_method(kernel_size=4)
