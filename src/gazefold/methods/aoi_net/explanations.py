"""Each participant's dwell time in, transitions between, and occlusion attributions of AOIs."""

import numpy as np
import polars as pl

from gazefold.methods._sequences.encoder import SequenceEncoder, concatenate_arrays
from gazefold.methods._sequences.extraction import FEATURE_NAMES, UNDEFINED_AOI
from gazefold.methods._sequences.packed import PackedSequences
from gazefold.methods._torch.batches import split_into_batches
from gazefold.methods.aoi_net.model import AOINetModel
from gazefold.methods.fitting import Prepared
from gazefold.preprocessing.continuity import expand_row_spans

# Each occluded AOI costs one forward pass over the sequence.
_MAX_OCCLUDED_AOIS = 12
_SEQUENCES_PER_BATCH = 512
# The probability assigned to a sequence from which all fixations are removed.
_UNINFORMATIVE_PROBABILITY = 0.5


def explain_predictions(model: AOINetModel, prepared: Prepared) -> dict[str, pl.DataFrame]:
    """Return the tables `aois`, `transitions`, `fixations` and `inputs`."""
    sequences = model.encode_sequences(prepared)
    probability, _ = model.score_sequences(sequences)
    samples = sequences.build_scores(list(prepared), probability).select("participant", "sample")
    durations = concatenate_arrays(prepared, "features")[:, FEATURE_NAMES.index("duration_ms")]
    contributions = [
        _compute_occlusion_effects(model, sequences.select_sequences(indices), probability[indices])
        for indices in split_into_batches(np.arange(len(sequences)), _SEQUENCES_PER_BATCH)
    ]
    fixations = samples[sequences.sequence_indices].with_columns(
        aoi=pl.Series(sequences.aoi_names).gather(sequences.aoi),
        duration_ms=pl.Series(durations).fill_nan(None),
        after_saccade=concatenate_arrays(prepared, "after_saccade"),
        contribution=np.concatenate(contributions),
    )
    return {
        "aois": _aggregate_by_aoi(fixations),
        "transitions": _count_transitions(fixations),
        "fixations": fixations.select("participant", "contribution"),
        "inputs": _describe_inputs(model.encoder, prepared),
    }


def _compute_occlusion_effects(
    model: AOINetModel, sequences: PackedSequences, probability: np.ndarray
) -> np.ndarray:
    """For each fixation, compute its sequence's probability minus that without the fixations in its AOI."""
    aoi_count = len(sequences.aoi_names)
    clique_keys, cliques, clique_sizes = np.unique(
        sequences.sequence_indices * aoi_count + sequences.aoi, return_inverse=True, return_counts=True
    )
    clique_sequences = clique_keys // aoi_count
    size_ranks = np.empty(len(clique_keys), int)
    size_ranks[np.lexsort((-clique_sizes, clique_sequences))] = np.arange(len(clique_keys)) - np.searchsorted(
        clique_sequences, clique_sequences
    )
    is_occluded = size_ranks < _MAX_OCCLUDED_AOIS
    occluded_probability = np.where(is_occluded, _UNINFORMATIVE_PROBABILITY, probability[clique_sequences])
    rescored_cliques = np.flatnonzero(is_occluded & (clique_sizes < sequences.lengths[clique_sequences]))
    if len(rescored_cliques):
        source_indices = clique_sequences[rescored_cliques]
        lengths = sequences.lengths[source_indices]
        rows = expand_row_spans(sequences.starts[source_indices], lengths)
        remaining_rows = rows[cliques[rows] != np.repeat(rescored_cliques, lengths)]
        occluded = sequences.select_fixations(
            remaining_rows, lengths - clique_sizes[rescored_cliques], source_indices
        )
        occluded_probability[rescored_cliques] = model.score_sequences(occluded)[0]
    return (probability[clique_sequences] - occluded_probability)[cliques]


def _aggregate_by_aoi(fixations: pl.DataFrame) -> pl.DataFrame:
    """Compute each AOI's `dwell_share` and its `contribution` to the participant's mean probability."""
    duration = pl.col("duration_ms")
    dwell = pl.when(duration.sum().over("participant") > 0).then(duration).otherwise(1.0)
    sample_count = pl.col("sample").n_unique().over("participant")
    return (
        fixations.with_columns(
            dwell_share=dwell / dwell.sum().over("participant"),
            contribution=pl.col("contribution") / sample_count,
        )
        .group_by("participant", "sample", "aoi", maintain_order=True)
        .agg(pl.sum("dwell_share"), pl.first("contribution"))
        .group_by("participant", "aoi", maintain_order=True)
        .agg(pl.sum("dwell_share", "contribution"))
    )


def _count_transitions(fixations: pl.DataFrame) -> pl.DataFrame:
    """Compute the relative frequencies of each participant's AOI transitions, except across tracking loss."""
    return (
        fixations.with_columns(source=pl.col("aoi").shift().over("participant", "sample"))
        .filter("after_saccade", pl.col("source").is_not_null())
        .group_by("participant", "source", target="aoi", maintain_order=True)
        .len("share")
        .with_columns(pl.col("share") / pl.sum("share").over("participant"))
    )


def _describe_inputs(encoder: SequenceEncoder, prepared: Prepared) -> pl.DataFrame:
    """List the model's `grid` and `features`, and whether each participant `has_missing_input`."""
    has_missing_input = [
        bool(np.isnan(arrays["features"][:, encoder.columns]).all(axis=0).any())
        or (not encoder.grid and arrays["aoi_names"].tolist() == [UNDEFINED_AOI])
        for arrays in prepared.values()
    ]
    return pl.DataFrame(
        {
            "participant": list(prepared),
            "grid": encoder.grid,
            "features": [encoder.features] * len(prepared),
            "has_missing_input": has_missing_input,
        }
    )
