from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from builders import build_fixation_cohort, compute_held_out_auc
from hypothesis import given, settings
from hypothesis import strategies as st
from pursuit_task import build_video_cohort
from scipy.special import logit
from scipy.stats import multivariate_normal

from gazefold.core.cohort import Recordings
from gazefold.evaluation.cross_validation import build_training_set
from gazefold.features.gaze_track import GazeTrack, compute_gaze_track
from gazefold.methods.auto.method import Auto
from gazefold.methods.normative.densities import estimate_densities
from gazefold.methods.normative.layout import Grid, find_videos
from gazefold.methods.normative.method import Normative
from gazefold.methods.normative.model import DensityModel
from gazefold.methods.reporting import ExplanationContext
from gazefold.stats.metrics import compute_roc_auc


class UncachedNormative(Normative):
    """Writing each simulated participant to the cache takes longer than the fits."""


NORMATIVE = UncachedNormative()


def compute_tracks(recordings):
    return {key: compute_gaze_track(value) for key, value in recordings.split_by_participant().items()}


def fit_state(cohort):
    tracks = compute_tracks(cohort.recordings)
    return NORMATIVE.fit(build_training_set(NORMATIVE, tracks, cohort, cohort.participant_ids), 0), tracks


@pytest.fixture(scope="module")
def video_cohort():
    return build_video_cohort(divergent_ms=(4000, 6000))


@pytest.fixture(scope="module")
def video_tracks(video_cohort):
    return compute_tracks(video_cohort.recordings)


def test_density_matches_gaussian_and_keeps_its_mass_at_the_edge():
    grid = Grid((6, 10), None)
    cells = np.array([[12 * 40 + 20, 0], [6 * 20 + 10, 0], [3 * 10 + 5, 0]])
    densities = estimate_densities(grid, 2, np.arange(2), cells, np.ones(2, np.float32))
    expected = multivariate_normal([12, 20]).pdf(np.moveaxis(np.indices((24, 40)), 0, -1))
    np.testing.assert_allclose(densities[0][0] / (24 * 40), expected, atol=1e-6)
    np.testing.assert_allclose([maps.mean(axis=(1, 2)) for maps in densities], 1, rtol=1e-5)


@settings(max_examples=10, deadline=None)
@given(st.integers(0, 1000))
def test_training_scores_match_a_refit_without_the_family(video_cohort, video_tracks, seed):
    labels, ids = video_cohort.participants["label"].to_numpy(), list(video_tracks)
    families = np.random.default_rng(seed).permutation(len(ids)) // 3
    model, scores = DensityModel.fit(video_tracks, labels, families)
    is_member = families == 0
    training, family = (
        {ids[row]: video_tracks[ids[row]] for row in np.flatnonzero(mask)} for mask in (~is_member, is_member)
    )
    refitted, _ = DensityModel.fit(training, labels[~is_member], families[~is_member])
    expected = refitted.score(family)
    np.testing.assert_allclose(
        (scores.values + model.baselines[scores.moment_indices])[is_member[scores.participant_indices]],
        expected.values + refitted.baselines[expected.moment_indices],
        atol=1e-3,
    )


def test_detects_a_difference_in_timing_alone(video_cohort):
    assert compute_held_out_auc(NORMATIVE, video_cohort) > 0.95


def test_result_is_similar_without_screen_size(video_cohort):
    trials = video_cohort.recordings.trials.with_columns(
        pl.lit(None, pl.Float64).alias(name) for name in ("screen_width_px", "screen_height_px")
    )
    samples = video_cohort.recordings.samples.with_columns(pl.col("x_px", "y_px") / 1000 - 3)
    cohort = replace(video_cohort, recordings=Recordings(samples=samples, trials=trials))
    assert compute_held_out_auc(NORMATIVE, cohort) > 0.95


def test_auto_scores_samples_without_fixations(video_cohort):
    assert compute_held_out_auc(Auto(), video_cohort) > 0.95


def test_lost_samples_contribute_nothing(video_cohort, video_tracks):
    samples = video_cohort.recordings.samples
    assert samples["x_px"].null_count() > 0
    tracks = compute_tracks(replace(video_cohort.recordings, samples=samples.drop_nulls("x_px")))
    assert list(map(GazeTrack.from_arrays, tracks.values())) == list(
        map(GazeTrack.from_arrays, video_tracks.values())
    )


def test_tracked_moments_do_not_leak_label():
    """Gaze is concentrated early and dispersed late, and each class loses much of a different half."""

    def simulate_tracks(class_size, seed):
        cohort = build_video_cohort(class_size, seed=seed)
        samples = cohort.recordings.samples.join(cohort.participants, on="participant", maintain_order="left")
        rng, is_late = np.random.default_rng([seed, 1]), samples["time_ms"].to_numpy() >= 6000
        is_moment_lost = rng.random(samples.height // 5).repeat(5) < 0.5
        samples = samples.with_columns(pl.col("y_px") + is_late * rng.normal(0, 150, samples.height))
        samples = samples.filter(~(is_moment_lost & (is_late == samples["label"].to_numpy())))
        return compute_tracks(replace(cohort.recordings, samples=samples)), cohort.participants[
            "label"
        ].to_numpy()

    model, _ = DensityModel.fit(*simulate_tracks(20, 0), np.arange(40))
    tracks, labels = simulate_tracks(50, 1)

    def compute_aucs(model):
        return [compute_roc_auc(labels, x) for x in model.score(tracks).average_by_participant(100).T]

    assert compute_aucs(model) == pytest.approx([0.5, 0.5], abs=0.15)
    assert compute_aucs(replace(model, baselines=0 * model.baselines))[1] > 0.95


def test_fixations_are_split_at_time_steps():
    recordings = build_fixation_cohort(1, 0, trials=1, length=2).recordings
    fixations = recordings.fixations.with_columns(duration_ms=pl.Series([450.0, 100.0]))
    points = GazeTrack.from_arrays(compute_gaze_track(replace(recordings, fixations=fixations))).points
    assert points[[1, 4]].T.tolist() == [[0, 200], [1, 200], [2, 50], [2, 100]]


@pytest.mark.parametrize(
    ("name", "duration_ms", "is_video"),
    [("a.MP4", 2000, True), ("a.jpg", 12000, False), ("a", 12000, True), ("a", 5000, False)],
)
def test_video_is_recognized_by_suffix_and_then_by_duration(name, duration_ms, is_video):
    tracks = compute_tracks(build_video_cohort(1, stimulus=name, duration_ms=duration_ms).recordings)
    assert (name in find_videos([GazeTrack.from_arrays(arrays) for arrays in tracks.values()])) == is_video


def test_state_holds_only_aggregates_of_shared_stimuli(video_cohort):
    private_name = pl.when(participant="P000").then(pl.lit("P000.mp4")).otherwise("stimulus")
    tables = {
        name: table.with_columns(stimulus=private_name)
        for name, table in video_cohort.recordings.get_tables().items()
    }
    state, _ = fit_state(replace(video_cohort, recordings=Recordings(**tables)))
    larger_state, _ = fit_state(build_video_cohort(25))
    assert "P000" not in str(state.values)
    assert {key: array.shape for key, array in state.arrays.items()} == {
        key: array.shape for key, array in larger_state.arrays.items()
    }


def test_study_without_shared_stimuli_gets_uninformative_scores():
    state, tracks = fit_state(build_video_cohort(2))
    rows = NORMATIVE.predict(state, tracks)
    assert set(rows["probability"]) == {0.5} and rows["proximity_index"].count() == 0


def test_explanation_locates_the_divergence(video_cohort):
    state, _ = fit_state(video_cohort)
    new_cohort = build_video_cohort(1, divergent_ms=(4000, 6000), seed=1, stimulus="cartoon")
    case_id = new_cohort.participants.filter(label=1)["participant"][0]
    recordings = new_cohort.recordings.select_participants([case_id])
    rows, tables = (
        call(state, compute_tracks(recordings)) for call in (NORMATIVE.predict, NORMATIVE.explain)
    )
    log_odds = tables["contributions"]["log_odds"].sum() + state.values["intercept"]
    assert log_odds == pytest.approx(logit(rows["probability"][0]))
    html = NORMATIVE.build_explanation(
        ExplanationContext(tables, rows, recordings, ("TD", "ASD"))
    ).render_html()
    listed = html.partition("at these moments: ")[2].split("; ")
    assert {text.partition(" s")[0] for text in listed[:2]} == {"cartoon, 4 to 5", "cartoon, 5 to 6"}


def test_proximity_index_agrees_with_published_values(shared_data):
    directory = shared_data / "kojovic"
    sheet = pl.read_csv(directory / "participants.csv").join(
        pl.read_csv(directory / "published-proximity-index.csv"), on="id", maintain_order="left"
    )
    trials = (
        build_video_cohort(1).recordings.trials[0].with_columns(screen_width_px=1920, screen_height_px=1080)
    )
    tracks = {}
    for participant_id in sheet["id"]:
        samples = pl.read_csv(
            directory / "gaze" / f"{participant_id}.csv.gz",
            schema_overrides={"time": float, "x": float, "y": float},
        )
        samples = trials.drop("onset_ms").join(
            samples.select(time_ms="time", x_px="x", y_px="y"), how="cross"
        )
        tracks[participant_id] = compute_gaze_track(Recordings(samples=samples, trials=trials))
    is_case = (sheet["group"] == "ASD").to_numpy()
    model, _ = DensityModel.fit(tracks, is_case.astype(int), np.arange(len(tracks)))
    indices = model.score(tracks, with_proximity_index=True).average_by_participant(len(tracks))[:, 2]
    assert np.corrcoef(indices[is_case], sheet["proximity_index"].filter(is_case))[0, 1] >= 0.9
