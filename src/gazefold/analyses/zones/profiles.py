"""Descriptive statistics of the zones (Tables 4 to 6 and Figure 4 of the paper)."""

import numpy as np
import polars as pl
from sklearn.decomposition import PCA

from gazefold.analyses.zones.result import FeatureTest, PcaProjection, ProjectedPoints, ZoneProfile
from gazefold.analyses.zones.settings import subsample_indices
from gazefold.analyses.zones.windows import WINDOW_FEATURES
from gazefold.stats.group_tests import compare_groups

_MAX_PLOTTED_WINDOWS = 3000


def compute_zone_profiles(windows: pl.DataFrame) -> list[ZoneProfile]:
    """Return the profile of each non-empty zone."""
    features = [name for name in WINDOW_FEATURES if name in windows and windows[name].count()]
    rows = (
        windows.group_by("zone")
        .agg(
            windows=pl.len(),
            share=pl.len() / windows.height,
            participants=pl.n_unique("participant"),
            lost_share=pl.mean("lost_share"),
            spike_share=pl.sum("spike_samples") / pl.sum("samples"),
            with_loss=(pl.col("lost_share") > 0).mean(),
            mean=pl.struct(pl.col(features).mean()),
            deviation=pl.struct(pl.col(features).std()),
        )
        .sort("zone")
    )
    return [ZoneProfile(**row) for row in rows.iter_rows(named=True)]


def run_kruskal_wallis_tests(clustered: pl.DataFrame, features: list[str]) -> list[FeatureTest]:
    """Test each feature across zones.

    Descriptive only: the features define the zones, and windows are
    dependent.
    """
    zones = clustered.select("zone", *features).partition_by("zone")
    tests = []
    for name in features:
        groups = [zone[name].drop_nulls().to_numpy() for zone in zones if zone[name].count()]
        is_testable = len(groups) > 1 and clustered[name].min() != clustered[name].max()
        if is_testable:
            test = compare_groups(groups, "Kruskal–Wallis")
            tests.append(FeatureTest(feature=name, statistic=test.statistic, p=test.p))
        else:
            tests.append(FeatureTest(feature=name, statistic=None, p=None))
    return tests


def compute_pca_projection(
    points: np.ndarray, labels: np.ndarray, features: list[str], seed: int
) -> PcaProjection:
    model = PCA(2, random_state=seed).fit(points)
    # Shuffled, so that no participant's points are systematically drawn on top.
    plotted_rows = np.random.default_rng(seed).permutation(
        subsample_indices(len(points), _MAX_PLOTTED_WINDOWS, seed)
    )
    x, y = model.transform(points[plotted_rows]).round(3).T
    return PcaProjection(
        explained=model.explained_variance_ratio_,
        loadings=dict(zip(features, model.components_.T.tolist(), strict=True)),
        points=ProjectedPoints(x=x.tolist(), y=y.tolist(), cluster_id=labels[plotted_rows].tolist()),
    )
