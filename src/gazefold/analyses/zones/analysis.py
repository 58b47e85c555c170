"""The zone analysis: from a cohort's gaze windows to a `ZoneResult`."""

import logging
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import override

import polars as pl
from threadpoolctl import threadpool_limits

from gazefold.analyses.base import Analysis
from gazefold.analyses.summary.analysis import summarize_cohort
from gazefold.analyses.zones.associations import MIN_CLUSTERED_WINDOWS, MIN_TRANSITIONS, compute_associations
from gazefold.analyses.zones.clustering import (
    UNTRACKED,
    Clusters,
    compute_confidence,
    fit_kmeans,
    list_zone_names,
)
from gazefold.analyses.zones.comparisons import (
    compare_clusterings,
    score_window_length,
    start_pairwise_models,
)
from gazefold.analyses.zones.feature_space import TAIL_SHARE, FeatureSpace, build_feature_space
from gazefold.analyses.zones.participants import (
    compute_mean_transitions,
    encode_timelines,
    summarize_participants,
)
from gazefold.analyses.zones.profiles import (
    compute_pca_projection,
    compute_zone_profiles,
    run_kruskal_wallis_tests,
)
from gazefold.analyses.zones.result import ZoneParameters, ZoneResult
from gazefold.analyses.zones.sections import build_zone_section
from gazefold.analyses.zones.settings import (
    MAX_LOST_SHARE,
    MAX_PAIRWISE_WINDOWS,
    MAX_SEARCH_WINDOWS,
    MIN_WINDOW_COUNT,
    ZoneSettings,
)
from gazefold.analyses.zones.stability import estimate_stability
from gazefold.analyses.zones.windows import (
    ASSUMED_SCREEN_DEG,
    MOTION_THRESHOLD_DEG_S,
    VELOCITY_SPAN_MS,
    compute_window_features,
    estimate_px_per_deg,
)
from gazefold.core.cohort import Cohort, Recordings
from gazefold.core.exclusions import ExclusionCode
from gazefold.core.splits import encode_families
from gazefold.exceptions import InputError
from gazefold.preprocessing.fixations.detection import describe_detection
from gazefold.preprocessing.spikes import MAX_SPIKE_DURATION_MS, MIN_SPIKE_AMPLITUDE_DEG
from gazefold.report.section import Section

NO_SAMPLES_MESSAGE = (
    "zones require gaze samples, and this study has none. Export the raw samples and list them under "
    "[[gaze]]; fixation tables, images and photographs are insufficient."
)

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class ZoneAnalysis(Analysis[Cohort, ZoneResult]):
    """K-means clustering of fixed-length gaze windows into behavioral zones.

    Parameters
    ----------
    settings : ZoneSettings, optional
        Window length, cluster count and seed. With `as_published`, load the cohort with `as_written=True`.
    """

    name = "zones"
    input_type = Cohort

    settings: ZoneSettings = field(default_factory=ZoneSettings)

    @override
    def is_applicable(self, data: Cohort) -> bool:
        return data.recordings.samples is not None and not data.recordings.samples.is_empty()

    @override
    def compute(self, data: Cohort) -> ZoneResult:
        return self.compute_in_batches(data, [data.recordings])

    def compute_in_batches(self, data: Cohort, batches: Iterable[Recordings]) -> ZoneResult:
        """Like `compute`, with the samples and fixations of `batches`, which may be iterated repeatedly."""

        def iter_recordings() -> Iterator[tuple[Recordings, pl.DataFrame]]:
            for batch in batches:
                recordings = batch.select_participants(data.participant_ids)
                if recordings.samples is not None and recordings.samples.height:
                    yield recordings, recordings.samples

        if next(iter_recordings(), None) is None:
            raise InputError(f"{data.name}: {NO_SAMPLES_MESSAGE}")
        scales = estimate_px_per_deg(
            data.recordings.get_trials(), (samples for _, samples in iter_recordings())
        )
        lengths_ms, parts, sampled_ids = self.settings.lengths_ms, [], set[str]()
        for recordings, samples in iter_recordings():
            sampled_ids.update(samples["participant"].unique())
            parts.append(compute_window_features(recordings, lengths_ms, self.settings.as_published, scales))
        windows = {length: pl.concat([part.pop(length) for part in parts]) for length in lengths_ms}
        unsampled_ids = [
            participant_id for participant_id in data.participant_ids if participant_id not in sampled_ids
        ]
        cohort = data.exclude_participants(
            dict.fromkeys(unsampled_ids, "no gaze samples"), ExclusionCode.NO_DATA
        )
        if self.settings.as_published:
            # The vendor's fixation flags replace the detector, so its description does not apply.
            detector_note = describe_detection(cohort.resolved_study.detection)
            cohort = replace(cohort, notes=tuple(note for note in cohort.notes if note != detector_note))
        return analyze_zones(windows, cohort, self.settings)

    @override
    def build_section(self, result: ZoneResult, data: Cohort) -> Section:
        return build_zone_section(result)


def assign_zones(
    windows: pl.DataFrame, settings: ZoneSettings
) -> tuple[FeatureSpace, Clusters, pl.DataFrame]:
    """Cluster `windows`, and add the columns `cluster_id`, `zone` and `zone_confidence`."""
    space = build_feature_space(windows, settings.window_ms, settings)
    if len(space.values) < MIN_WINDOW_COUNT:
        raise InputError(
            f"Zones require at least {MIN_WINDOW_COUNT} tracked windows of {settings.window_ms:,} ms, and "
            f"these recordings give {len(space.values)}. `gazefold check` shows what was read; if the "
            "trials are short, try a smaller --window-ms."
        )
    points, names = space.standardize_values(), list_zone_names(settings.clusters)
    zones = fit_kmeans(points, space.features, settings.clusters, settings.seed)
    if len(zones.centers) < settings.clusters:
        raise InputError(
            f"clusters is {settings.clusters}, but the windows form only "
            f"{len(zones.centers)} distinct clusters. Check that the gaze positions in the exports vary."
        )
    row = pl.when("clustered").then(pl.col("clustered").cum_sum().cast(pl.Int64) - 1)
    zone = pl.col("cluster_id").replace_strict(
        dict(enumerate(names)), default=UNTRACKED, return_dtype=pl.Enum([*names, UNTRACKED])
    )
    table = space.windows.with_columns(cluster_id=pl.lit(pl.Series(zones.labels)).gather(row)).with_columns(
        zone=zone, zone_confidence=pl.lit(pl.Series(compute_confidence(points, zones))).gather(row)
    )
    return space, zones, table.drop("clustered", "recorded_ms", "px_per_deg")


def analyze_zones(windows: dict[int, pl.DataFrame], cohort: Cohort, settings: ZoneSettings) -> ZoneResult:
    """Analyze `windows`, keyed by each of `settings.lengths_ms`. It is emptied, to free memory early."""
    logger.info("Clustering %d windows into %d zones", windows[settings.window_ms].height, settings.clusters)
    # Thread startup dominates hundreds of small fits, and threaded sums are not reproducible.
    with threadpool_limits(1):
        by_length = {
            length_ms: score_window_length(windows.pop(length_ms), length_ms, settings)
            for length_ms in windows.keys() - {settings.window_ms}
        }
        space, zones, window_table = assign_zones(windows.pop(settings.window_ms), settings)
        pairwise_labels = start_pairwise_models(space, settings)
        clustered_windows = window_table.select("participant", "zone", *space.features).filter(
            pl.col("zone") != UNTRACKED
        )
        family_codes = clustered_windows["participant"].replace_strict(
            cohort.participant_ids, encode_families(cohort.participants)
        )
        stability = estimate_stability(space, zones, family_codes.to_numpy(), settings.seed)
        comparisons = compare_clusterings(space, zones, by_length, pairwise_labels, settings)
    names, trials = list_zone_names(settings.clusters), cohort.recordings.get_trials()
    participant_table = summarize_participants(window_table, cohort.participants, names)
    return ZoneResult(
        cohort=summarize_cohort(replace(cohort, exclusions=(*cohort.exclusions, *space.exclusions))),
        settings=_collect_parameters(settings),
        geometry_assumed=trials["px_per_deg"].has_nulls(),
        position_unit=trials["position_unit"].mode().sort()[0],
        windows=window_table.height,
        clustered_windows=clustered_windows.height,
        features=space.features,
        excluded_features=space.excluded_features,
        names=names,
        zones=compute_zone_profiles(window_table),
        centers={
            name: dict(zip(space.features, center, strict=True))
            for name, center in zip(names, zones.centers.tolist(), strict=True)
        },
        kruskal_wallis=run_kruskal_wallis_tests(clustered_windows, space.features),
        pca=compute_pca_projection(space.standardize_values(), zones.labels, space.features, settings.seed),
        comparisons=comparisons,
        stability=stability,
        transitions=compute_mean_transitions(participant_table, names),
        timelines=encode_timelines(window_table, cohort.participants, settings.clusters),
        associations=compute_associations(participant_table, cohort, names, settings.seed),
        window_table=window_table,
        participant_table=participant_table,
    )


def _collect_parameters(settings: ZoneSettings) -> ZoneParameters:
    return ZoneParameters(
        **settings.model_dump(),
        max_lost_share=MAX_LOST_SHARE,
        motion_threshold_deg_s=MOTION_THRESHOLD_DEG_S,
        velocity_span_ms=VELOCITY_SPAN_MS,
        spike_deg=MIN_SPIKE_AMPLITUDE_DEG,
        spike_ms=MAX_SPIKE_DURATION_MS,
        assumed_screen_deg=ASSUMED_SCREEN_DEG,
        tail_share=TAIL_SHARE,
        max_pairwise_windows=MAX_PAIRWISE_WINDOWS,
        max_search_windows=MAX_SEARCH_WINDOWS,
        min_clustered_windows=MIN_CLUSTERED_WINDOWS,
        min_transitions=MIN_TRANSITIONS,
    )
