import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import adjusted_rand_score, silhouette_score
from zone_builders import get_true_states, make_recordings, simulate_state_samples

from gazefold import InputError
from gazefold.analyses.zones import clustering, validity
from gazefold.analyses.zones.analysis import assign_zones
from gazefold.analyses.zones.clustering import ZONE_COLORS, Clusters, compute_confidence, sort_clusters
from gazefold.analyses.zones.settings import ZoneSettings
from gazefold.analyses.zones.stability import estimate_stability
from gazefold.analyses.zones.windows import compute_window_features

KEY = ["participant", "window_index"]


def compute_windows(samples, as_published=False):
    return compute_window_features(make_recordings(samples), [1000], as_published)[1000]


def assign_zones_to_samples(samples, **settings):
    zone_settings = ZoneSettings(**settings)
    table = assign_zones(compute_windows(samples, zone_settings.as_published), zone_settings)[2]
    return table.join(get_true_states(samples), on=KEY, maintain_order="left")


@pytest.mark.parametrize("seed", range(5))
def test_simulated_states_are_recovered_and_named_by_activity(seed):
    table = assign_zones_to_samples(simulate_state_samples(seed=seed))
    assert adjusted_rand_score(table["state"], table["cluster_id"]) > 0.9
    assert (table["zone"].cast(pl.String) == pl.Series(ZONE_COLORS).gather(table["state"])).mean() > 0.95


@pytest.mark.parametrize("seed", range(5))
def test_lost_tracking_forms_a_zone_only_as_published(seed):
    samples = simulate_state_samples(seed=seed, lost=0.3)
    assert samples["x_px"].is_null().mean() == pytest.approx(0.3, abs=0.05)
    table = assign_zones_to_samples(samples)
    assert ((table["lost_share"] > 0.5) == (table["zone"] == "Untracked")).all()
    zones = table.drop_nulls("cluster_id").group_by("cluster_id")
    summary = zones.agg(pl.mean("lost_share"), state=pl.col("state").mode().first()).sort("cluster_id")
    assert summary["state"].to_list() == [0, 1, 2, 3]
    assert summary["lost_share"].max() < 0.25

    written = samples.with_columns(pl.col("x_px", "y_px").fill_null(0).name.prefix("written_"))
    published = assign_zones_to_samples(written, as_published=True)
    assert published.group_by("zone").agg(pl.mean("lost_share"))["lost_share"].max() > 0.6


def test_outlier_windows_do_not_form_a_zone():
    windows = compute_windows(simulate_state_samples())
    outlier_factor = pl.when(pl.int_range(pl.len()) < 4).then(500).otherwise(1)
    windows = windows.with_columns(pl.col("gaze_dispersion", "mean_vel", "vel_p90") * outlier_factor)
    assert np.bincount(assign_zones(windows, ZoneSettings())[1].labels).min() > 50


def test_zones_are_invariant_to_tracking_ratio_and_pupil_scale():
    samples = simulate_state_samples()
    is_modified = pl.col("participant") < "P03"
    changed = samples.with_columns(
        pl.col("pupil_mm") * pl.when(is_modified).then(300).otherwise(1), tracking_ratio=100.0 * is_modified
    )
    assert assign_zones_to_samples(changed)["zone"].equals(assign_zones_to_samples(samples)["zone"])


def test_zone_names_are_invariant_to_seed_and_row_order():
    windows = compute_windows(simulate_state_samples())
    tables = [
        assign_zones(windows.sample(fraction=1, shuffle=True, seed=seed), ZoneSettings(seed=seed))[2].sort(
            KEY
        )
        for seed in range(6)
    ]
    assert all(table["zone"].equals(tables[0]["zone"]) for table in tables)


@given(st.integers(0, 10**6), st.integers(2, 6), st.booleans())
def test_cluster_order_is_invariant_to_label_permutation(seed, count, tied):
    rng = np.random.default_rng(seed)
    points, labels = rng.normal(size=(60, 3)), np.arange(60) % count
    points[:, 1:] *= not tied
    features, order = ["pupil_mean", "mean_vel", "motion_ratio"], rng.permutation(60)
    first = sort_clusters(points, labels, features)
    second = sort_clusters(points[order], rng.permutation(count)[labels][order], features)
    assert (first.labels[order] == second.labels).all()
    assert (np.diff(first.centers[:, 1:].mean(axis=1)) >= 0).all()


def test_confidence_is_min_max_scaled_centroid_distance():
    points = np.array([[1.0, 0], [3, 4], [10, 13]])
    clusters = Clusters(np.array([[0.0, 0], [10, 10]]), np.array([0, 0, 1]))
    assert compute_confidence(points, clusters).tolist() == [1, 0, 0.5]


def test_subsampled_initialization_converges_to_the_same_zones(monkeypatch):
    samples = simulate_state_samples()
    expected = assign_zones_to_samples(samples)["zone"]
    monkeypatch.setattr(clustering, "MAX_SEARCH_WINDOWS", 100)
    assert assign_zones_to_samples(samples)["zone"].equals(expected)


@given(st.integers(0, 10**6), st.integers(12, 150))
def test_silhouettes_match_scikit_learn(seed, size):
    rng = np.random.default_rng(seed)
    points = rng.normal(size=(size, 4)).round(1)
    labelings = [np.r_[7, rng.integers(low, 4, size - 3), 0, 0] for low in (0, -1)]
    expected = [silhouette_score(points[labels >= 0], labels[labels >= 0]) for labels in labelings]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(validity, "_BLOCK_DISTANCES", 1600)
        actual = validity.compute_silhouettes(points, [*labelings, np.zeros(size), np.full(size, -1)])
    assert actual == pytest.approx([*expected, None, None], abs=1e-6)


def test_stability_is_high_only_for_zones_shared_by_participants():
    samples = simulate_state_samples()
    space, zones, table = assign_zones(compute_windows(samples), ZoneSettings())
    shared = estimate_stability(space, zones, table["participant"].rle_id().to_numpy(), seed=0)
    assert shared.adjusted_rand.value > 0.9
    assert min(shared.jaccard.values()) > 0.9
    participant_specific = estimate_stability(space, zones, zones.labels, seed=0)
    assert max(participant_specific.jaccard.values()) < 0.9
    assert estimate_stability(space, zones, zones.labels % 3, seed=0) is None


def test_insufficient_or_constant_gaze_is_rejected():
    with pytest.raises(
        InputError, match="at least 30 tracked windows of 1,000 ms, and these recordings give 9"
    ):
        assign_zones_to_samples(simulate_state_samples(participant_count=1, seconds=9))
    constant_samples = (
        simulate_state_samples(2, rate_hz=50).with_columns(x_px=5.0, y_px=5.0).drop("pupil_mm", "event")
    )
    with pytest.raises(InputError, match="clusters is 4, but the windows form only"):
        assign_zones_to_samples(constant_samples)
