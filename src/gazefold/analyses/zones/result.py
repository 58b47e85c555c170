"""Result types of the zone analysis."""

import polars as pl
from pydantic import Field

from gazefold.analyses.summary.result import CohortSummary
from gazefold.core.result import Result
from gazefold.stats.bootstrap import Interval


class ZoneParameters(Result):
    """The settings of an analysis, followed by the constants that it used."""

    as_published: bool
    """Whether lost samples were treated as gaze, as in the paper."""
    window_ms: int
    """Window length in ms."""
    clusters: int
    """Number of zones."""
    seed: int
    """Seed for initialization, subsampling and resampling."""
    max_lost_share: float = Field(serialization_alias="most_lost")
    """Largest proportion of lost samples in a clustered window. It does not apply with `as_published`."""
    motion_threshold_deg_s: float = Field(serialization_alias="moving_deg_s")
    """Velocity above which gaze counts as moving, in degrees per second. With `as_published`, 0 is used."""
    velocity_span_ms: float
    """Interval over which velocity is measured, in ms. With `as_published`, one sample is used."""
    spike_deg: float
    """Distance that both jumps of a spike must exceed, in degrees."""
    spike_ms: float
    """Longest duration of a spike, in ms."""
    assumed_screen_deg: float
    """Width of the screen in degrees, which is assumed where the geometry is unknown."""
    tail_share: float
    """Proportion of the windows that is winsorized at each end of a feature, except with `as_published`."""
    max_pairwise_windows: int = Field(serialization_alias="quadratic_windows")
    """Largest subsample of windows for silhouettes, Ward's clustering, HDBSCAN and stability."""
    max_search_windows: int = Field(serialization_alias="search_windows")
    """Largest subsample of windows for the restarts of K-means and for the Gaussian mixture."""
    min_clustered_windows: int = Field(serialization_alias="least_clustered")
    """Number of clustered windows that a participant needs to enter the tests."""
    min_transitions: int = Field(serialization_alias="least_transitions")
    """Number of transitions that a participant's rate needs to enter the tests."""


class ZoneProfile(Result):
    """Size, data quality and feature distribution of one zone."""

    zone: str
    """Name of the zone, or "Untracked"."""
    windows: int
    """Number of windows in the zone."""
    share: float
    """Proportion of all windows, including untracked ones, that are in the zone."""
    participants: int
    """Number of participants with a window in the zone."""
    lost_share: float
    """Mean over its windows of the proportion of lost samples."""
    spike_share: float
    """Proportion of its samples that are spikes."""
    with_loss: float
    """Proportion of its windows that contain a lost sample."""
    mean: dict[str, float | None]
    """Mean over its windows, by feature. Distances are in px, velocities in px/ms and times in ms."""
    deviation: dict[str, float | None]
    """Standard deviation over its windows, by feature, in the same units."""


class FeatureTest(Result):
    """Kruskal–Wallis test of one feature across zones, with windows as observations."""

    feature: str
    """Name of the feature."""
    statistic: float | None
    """The H statistic. It is undefined for a constant feature."""
    p: float | None
    """The p value. It is only descriptive, because the features define the zones."""


class ProjectedPoints(Result):
    """Principal component scores of a random sample of up to 3,000 clustered windows."""

    x: list[float]
    """Each window's score on the first component."""
    y: list[float]
    """Each window's score on the second component."""
    cluster_id: list[int]
    """Each window's zone, as an index into `names`."""


class PcaProjection(Result):
    """The first two principal components of the standardized features."""

    explained: list[float]
    """Proportion of the variance that each component explains."""
    loadings: dict[str, list[float]]
    """Weights in the two components, by feature. Each component has unit length."""
    points: ProjectedPoints


class ValidityIndices(Result):
    """Cluster sizes and internal validity indices of one clustering. The indices exclude noise."""

    windows: int
    """Number of windows that were given to the model."""
    clusters: int = 0
    """Number of clusters found, or 0 if there were too few windows."""
    noise: int = 0
    """Number of windows in no cluster, which only HDBSCAN produces."""
    sizes: list[int] = []
    """Number of windows in each cluster."""
    davies_bouldin: float | None = None
    """Davies–Bouldin index, from 0 upward. Lower values mean better separation."""
    calinski_harabasz: float | None = None
    """Calinski–Harabasz index. Higher values mean better separation."""
    silhouette: float | None = None
    """Mean silhouette, from -1 to 1. Higher values mean better separation."""


class WindowLengthValidity(ValidityIndices):
    """Validity of K-means for one window length."""

    window_ms: int
    """Window length in ms."""


class ModelValidity(ValidityIndices):
    """Validity of one clustering model."""

    model: str
    """"K-means", "GMM" (a Gaussian mixture), "Agglomerative" (Ward's clustering) or "HDBSCAN"."""


class ClusterCountValidity(ValidityIndices):
    """Validity of K-means for one number of clusters."""

    k: int
    """Number of clusters requested."""


class ClusteringComparison(Result):
    """Validity indices for alternative window lengths, models and cluster counts."""

    window_lengths: list[WindowLengthValidity]
    models: list[ModelValidity]
    cluster_counts: list[ClusterCountValidity]


class ZoneStability(Result):
    """Agreement of the zones with those refitted on bootstrap resamples of participants or families."""

    resamples: int
    """Number of resamples that could be evaluated."""
    windows: int
    """Number of clustered windows from which the resamples were drawn."""
    adjusted_rand: Interval
    """Adjusted Rand index on the out-of-bag windows: its median, and the central 95% of the resamples."""
    jaccard: dict[str, float | None]
    """Mean Jaccard index on the out-of-bag windows, from 0 to 1, by zone."""


class ZoneTimeline(Result):
    """One participant's sequence of zones."""

    participant: str
    """The participant's ID."""
    group: str | None
    """The participant's group in the sheet."""
    zones: str
    """One character for each window, in recording order: "a" is the first zone, and "." is untracked."""


class GroupTest(Result):
    """Rank test of one measure between the groups."""

    measure: str
    """Name of the measure: a zone's share, the switch rate, a transition probability, or `lost_share`."""
    participants: list[int]
    """Number of participants with a value in each group. Relatives in one group count once."""
    medians: list[float | None]
    """Median of the measure in each group, as a proportion."""
    p: float | None
    """Unadjusted p value. It is undefined if the measure is constant, or a group has under 3 values."""


class AdjustedGroupTest(GroupTest):
    """Rank test of one zone measure between the groups, with its adjusted p value."""

    p_holm: float
    """The p value after Holm's adjustment over all tested zone measures."""


class GroupAssociations(Result):
    """Group comparisons of the zone measures, and of the share of lost samples."""

    groups: list[str]
    """Names of the groups, in the order of each test's `participants` and `medians`."""
    test: str
    """"Mann–Whitney" for two groups, or "Kruskal–Wallis" for more."""
    lost_share: GroupTest
    """Test of the proportion of lost samples, which is not part of Holm's adjustment."""
    tests: list[AdjustedGroupTest]
    """Tests of the zone measures, without those that could not be tested."""


class CorrelationTest(Result):
    """Spearman correlation of one measure with a covariate, within one group."""

    measure: str
    """Name of the measure: a zone's share, the switch rate, or a transition probability."""
    group: str | None
    """The group within which the correlation was computed."""
    participants: int
    """Number of participants with both values. Relatives count once."""
    rho: float
    """Spearman's ρ, from -1 to 1."""
    p: float
    """Unadjusted two-sided p value, by permutation for up to 20 participants."""
    p_holm: float
    """The p value after Holm's adjustment over all tests of this covariate."""


class CovariateAssociations(Result):
    """Correlations of the zone measures with one covariate."""

    column: str
    """The covariate's column in the sheet."""
    tests: list[CorrelationTest]


class ZoneAssociations(Result):
    """Participant-level tests of the zone measures against groups and covariates."""

    too_few_windows: list[str]
    """IDs of the participants who are in no test, because they have too few clustered windows."""
    has_families: bool
    """Whether any relatives were averaged into one observation."""
    group: GroupAssociations | None
    columns: list[CovariateAssociations]
    not_tested: dict[str, str]
    """The reason why a covariate has no test, by column."""
    with_lost_share: dict[str, float | None]
    """Spearman's ρ with the proportion of lost samples, over all groups, by measure."""


class ZoneResult(Result):
    """The zones of a cohort.

    Attributes
    ----------
    geometry_assumed : bool
        Whether any trial lacks the screen's geometry, so that its degrees rest on `assumed_screen_deg`.
    position_unit : str
        The most frequent unit of the trials' positions. If it is not "px", it replaces px in the features.
    names : list of str
        Zone names, in ascending order of gaze activity.
    zones : list of ZoneProfile
        One profile per non-empty zone, including "Untracked".
    windows : int
        Number of windows, including untracked ones.
    clustered_windows : int
        Number of windows that were assigned to a cluster.
    features : list of str
        The clustered features.
    excluded_features : dict
        The reason why a feature was not clustered, by feature.
    centers : dict
        Standardized cluster centers, by zone and feature.
    transitions : dict
        Transition probabilities, averaged over participants, by source and then target zone.
    window_table, participant_table : polars.DataFrame
        The contents of `windows.csv` and `participant_zones.csv`. They are not serialized.
    """

    cohort: CohortSummary
    settings: ZoneParameters
    geometry_assumed: bool
    position_unit: str
    windows: int
    clustered_windows: int
    features: list[str]
    excluded_features: dict[str, str] = Field(serialization_alias="features_left_out")
    names: list[str]
    zones: list[ZoneProfile]
    centers: dict[str, dict[str, float]] = Field(serialization_alias="centres")
    kruskal_wallis: list[FeatureTest]
    pca: PcaProjection
    comparisons: ClusteringComparison
    stability: ZoneStability | None
    transitions: dict[str, dict[str, float | None]]
    timelines: list[ZoneTimeline]
    associations: ZoneAssociations = Field(serialization_alias="relations")
    window_table: pl.DataFrame = Field(exclude=True)
    participant_table: pl.DataFrame = Field(exclude=True)

    @property
    def clustered_zones(self) -> list[ZoneProfile]:
        """The profiles of all zones except "Untracked"."""
        return [profile for profile in self.zones if profile.zone in self.names]
