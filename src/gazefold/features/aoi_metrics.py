"""AOI metrics per trial, and AOI features per participant."""

from dataclasses import dataclass
from itertools import permutations

import numpy as np
import polars as pl

from gazefold.core.cohort import TRIAL_KEY, Recordings
from gazefold.features.fixation_statistics import compute_collision_entropy
from gazefold.features.reductions import compute_finite_median
from gazefold.features.table import FeatureKey
from gazefold.preprocessing.aoi_looks import extract_aoi_looks
from gazefold.preprocessing.continuity import find_trial_runs

_AOI_LIST_COLUMNS = {"aoi": "aois", "aoi_group": "aoi_groups"}
# Above this AOI count, pairwise features are omitted, as are AOIs that occur on only one stimulus.
_MAX_PAIRED_AOIS = 8
_OUTSIDE = -1


@dataclass(frozen=True)
class _AoiFixations:
    """Fixations with trials as row indices and AOIs as indices into `names`."""

    names: list[str]
    # A cell is one AOI of one trial.
    cell_trial: np.ndarray
    cell_aoi: np.ndarray
    # One element per fixation, for the trials that have AOIs.
    trial: np.ndarray
    cell: np.ndarray
    latency_ms: np.ndarray
    duration_ms: np.ndarray
    after_saccade: np.ndarray

    @property
    def transitions(self) -> np.ndarray:
        """Indices of the fixations that directly follow a saccade from another AOI."""
        current, previous = self.cell[1:], self.cell[:-1]
        return 1 + np.flatnonzero(
            self.after_saccade[1:] & (current != previous) & (np.minimum(current, previous) >= 0)
        )

    def compute_metrics(self) -> dict[str, np.ndarray]:
        """Return each metric as an array with one element per cell."""
        cell_count, inside = len(self.cell_trial), np.flatnonzero(self.cell != _OUTSIDE)
        cell = self.cell[inside]
        fixations, dwell = (
            np.bincount(cell, minlength=cell_count),
            np.bincount(cell, self.duration_ms[inside], cell_count),
        )
        total = np.bincount(self.trial, self.duration_ms, self.cell_trial.max() + 1)[self.cell_trial]
        visits = np.bincount(cell[np.diff(self.cell, prepend=_OUTSIDE)[inside] != 0], minlength=cell_count)
        fixated_cells, first = np.unique(cell, return_index=True)
        first_look, first_fixation = np.full((2, cell_count), np.nan)
        first_look[fixated_cells], first_fixation[fixated_cells] = (
            self.latency_ms[inside[first]],
            self.duration_ms[inside[first]],
        )
        return {
            "fixations": fixations,
            "dwell_ms": dwell.astype(float),
            "dwell_share": dwell / np.where(total > 0, total, np.nan),
            "looked_at_first": np.bincount(
                cell[np.diff(self.trial[inside], prepend=-1) != 0], minlength=cell_count
            )
            > 0,
            "first_look_ms": first_look,
            "first_fixation_ms": first_fixation,
            "visits": visits,
            "revisits": np.maximum(visits - 1, 0),
            "transitions_in": np.bincount(self.cell[self.transitions], minlength=cell_count),
            "transitions_out": np.bincount(self.cell[self.transitions - 1], minlength=cell_count),
            "trial_fixation_ms": total.astype(float),
        }


def _index_fixations(fixations: pl.DataFrame, trials: pl.DataFrame, level: str) -> _AoiFixations | None:
    aoi_lists = (
        trials[_AOI_LIST_COLUMNS[level]].to_list() if _AOI_LIST_COLUMNS[level] in trials.columns else []
    )
    cells = [(row, aoi) for row, aois in enumerate(aoi_lists) for aoi in aois or ()]
    if not cells:
        return None
    cell_indices = {cell: index for index, cell in enumerate(cells)}
    trial = np.repeat(*find_trial_runs(fixations, trials))
    cell = [
        cell_indices.get(key, _OUTSIDE)
        for key in zip(trial.tolist(), fixations[level].to_list(), strict=True)
    ]
    names, cell_aoi = np.unique([aoi for _, aoi in cells], return_inverse=True)
    start, duration, after_saccade = (
        fixations[name].to_numpy() for name in ("start_ms", "duration_ms", "after_saccade")
    )
    by_fixation = (
        trial,
        np.array(cell, dtype=int),
        start - trials["onset_ms"].to_numpy()[trial],
        duration,
        after_saccade,
    )
    has_aois = np.array(list(map(bool, aoi_lists)))[trial]
    return _AoiFixations(
        names.tolist(),
        np.array([row for row, _ in cells]),
        cell_aoi,
        *(values[has_aois] for values in by_fixation),
    )


def compute_aoi_metrics(recordings: Recordings) -> pl.DataFrame | None:
    """Return one row per trial and AOI or AOI group, including unfixated ones; None without AOIs."""
    fixations, trials = recordings.fixations, recordings.trials
    if fixations is None and recordings.samples is not None and "aoi" in recordings.samples:
        fixations = extract_aoi_looks(recordings.samples)
    if fixations is None or trials is None:
        return None
    levels = [
        trials.select(*TRIAL_KEY, "stimulus", level=pl.lit(level.removeprefix("aoi_")))[indexed.cell_trial]
        .with_columns(aoi=pl.Series(indexed.names).gather(indexed.cell_aoi))
        .hstack(pl.DataFrame(indexed.compute_metrics(), nan_to_null=True))
        for level in _AOI_LIST_COLUMNS
        if (indexed := _index_fixations(fixations, trials, level))
    ]
    if not levels:
        return None
    metrics = pl.concat(levels).sort(TRIAL_KEY, maintain_order=True)
    if recordings.fixations is None:
        return metrics.drop("fixations", "first_fixation_ms").rename(
            {"trial_fixation_ms": "trial_tracked_ms"}
        )
    return metrics


def compute_aoi_features(fixations: pl.DataFrame, trials: pl.DataFrame) -> dict[FeatureKey, float]:
    """Return a participant's overall AOI features, and each AOI's dwell share by stimulus."""
    indexed = _index_fixations(fixations, trials, "aoi_group" if "aoi_groups" in trials.columns else "aoi")
    if indexed is None or not indexed.duration_ms.sum():
        return {}
    metrics, stimuli = indexed.compute_metrics(), trials["stimulus"].to_list()
    dwell, total = metrics["dwell_ms"], metrics["trial_fixation_ms"]
    by_aoi: dict[int, list[int]] = {}
    by_aoi_and_stimulus: dict[tuple[int, str | None], list[int]] = {}
    for cell in np.flatnonzero(total > 0).tolist():
        by_aoi.setdefault(indexed.cell_aoi[cell], []).append(cell)
        by_aoi_and_stimulus.setdefault(
            (indexed.cell_aoi[cell], stimuli[indexed.cell_trial[cell]]), []
        ).append(cell)

    include_pairs = len(by_aoi) <= _MAX_PAIRED_AOIS
    features = _compute_transition_features(indexed, list(by_aoi) if include_pairs else [])
    for aoi, cells in by_aoi.items():
        if include_pairs or len({stimuli[row] for row in indexed.cell_trial[cells]}) > 1:
            name, latencies = indexed.names[aoi], metrics["first_look_ms"][cells]
            features[FeatureKey("dwell_share", aoi=name)] = dwell[cells].sum() / total[cells].sum()
            features[FeatureKey("first_look_share", aoi=name)] = metrics["looked_at_first"][cells].mean()
            features[FeatureKey("visit_rate_hz", aoi=name)] = (
                1000 * metrics["visits"][cells].sum() / total[cells].sum()
            )
            features[FeatureKey("time_to_first_look_ms", aoi=name)] = compute_finite_median(latencies)
    features |= {
        FeatureKey("dwell_share", stimulus, indexed.names[aoi]): dwell[cells].sum() / total[cells].sum()
        for (aoi, stimulus), cells in by_aoi_and_stimulus.items()
        if stimulus is not None
    }
    return {key: float(value) for key, value in features.items() if np.isfinite(value)}


def _compute_transition_features(indexed: _AoiFixations, paired_aois: list[int]) -> dict[FeatureKey, float]:
    """Compute transition shares. Only A-B-A sequences are revisits, so trial duration adds no bias."""
    inside = indexed.cell != _OUTSIDE
    features = {
        FeatureKey("dwell_share_outside_aois"): indexed.duration_ms[~inside].sum() / indexed.duration_ms.sum()
    }
    if saccade_count := indexed.after_saccade.sum():
        sources, targets = (indexed.cell_aoi[indexed.cell[indexed.transitions - lag]] for lag in (1, 0))
        features[FeatureKey("aoi_transition_share")] = len(sources) / saccade_count
        features[FeatureKey("aoi_transition_entropy_bits")] = compute_collision_entropy(
            sources * len(indexed.names) + targets
        )
        for source, target in permutations(paired_aois, 2):
            count = np.count_nonzero((sources == source) & (targets == target))
            pair = f"{indexed.names[source]} to {indexed.names[target]}"
            features[FeatureKey("transition_share", aoi=pair)] = count / saccade_count
    visited = indexed.cell[inside][np.diff(indexed.cell[inside], prepend=_OUTSIDE) != 0]
    if (could_return := indexed.cell_trial[visited[2:]] == indexed.cell_trial[visited[:-2]]).any():
        features[FeatureKey("aoi_revisit_share")] = np.mean((visited[2:] == visited[:-2])[could_return])
    return features
