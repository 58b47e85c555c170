"""Cross-validated baseline models of each confounder, and of all confounders jointly."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np
import polars as pl

from gazefold.analyses.audit.confounds import JOINT_CONFOUND
from gazefold.analyses.audit.gaussian_process import predict_by_fold
from gazefold.analyses.audit.kernel_terms import (
    ConfoundVariable,
    KernelTerm,
    build_kernel_terms,
    encode_variables,
)
from gazefold.analyses.audit.overlap import Overlap, measure_overlap
from gazefold.core.cohort import Cohort
from gazefold.core.splits import Split
from gazefold.core.target import Contrast

_LOG_ODDS_RMS = 1.5


@dataclass(frozen=True)
class Baseline:
    """A fitted baseline. Rows are in the order of `cohort.participants`."""

    confound: str
    input_names: list[str]
    # Out of fold, averaged over repeats.
    scores: np.ndarray
    terms: list[KernelTerm]
    # For each contrast, one for each categorical input whose levels are associated with the class.
    contrast_overlaps: list[list[Overlap]]

    @property
    def overlaps(self) -> list[Overlap]:
        """The overlaps of all contrasts."""
        return [overlap for overlaps in self.contrast_overlaps for overlap in overlaps]

    @property
    def is_disjoint(self) -> bool:
        """Whether a categorical input has no level that two of the classes share."""
        return any(overlap.is_disjoint for overlap in self.overlaps)

    def get_comparable_rows(self, contrast_index: int) -> np.ndarray:
        """Return the mask of the participants who are comparable in every categorical input."""
        masks = (overlap.is_comparable for overlap in self.contrast_overlaps[contrast_index])
        return np.all([np.ones(len(self.scores), bool), *masks], axis=0)


def fit_baselines(
    confounds: Mapping[str, pl.DataFrame], cohort: Cohort, splits: Sequence[Split]
) -> dict[str, Baseline]:
    """Cross-validate a baseline for each table of `confounds`, and the joint baseline."""
    if not confounds:
        return {}
    target, participant_ids = cohort.target, cohort.participants["participant"]
    contrasts = target.split_values(target.get_values(cohort.participants))
    is_train = np.array([participant_ids.is_in(split.train) for split in splits])
    is_test = np.array([participant_ids.is_in(split.test) for split in splits])

    def fit_baseline(
        confound: str, input_names: list[str], variables: Sequence[ConfoundVariable]
    ) -> Baseline:
        terms = build_kernel_terms(variables)
        linear_scores = [
            _predict_contrast(terms, contrast, is_train, splits[0].seed) for contrast in contrasts
        ]
        fold_scores = np.array(
            [target.combine_linear_scores(fold) for fold in zip(*linear_scores, strict=True)]
        )
        scores = np.einsum("fp,fp...->p...", is_test / is_test.sum(axis=0), fold_scores)
        return Baseline(
            confound,
            input_names,
            scores.round(6) if target.class_names else scores,
            terms,
            [_measure_overlaps(variables, contrast) for contrast in contrasts],
        )

    variables = {confound: encode_variables(table) for confound, table in confounds.items()}
    baselines = {
        confound: fit_baseline(confound, list_input_names(table), variables[confound])
        for confound, table in confounds.items()
    }
    single_baselines = list(baselines.values())
    if len(single_baselines) == 1:
        return baselines | {JOINT_CONFOUND: replace(single_baselines[0], confound=JOINT_CONFOUND)}
    input_names = [name for baseline in single_baselines for name in baseline.input_names]
    joint_baseline = fit_baseline(JOINT_CONFOUND, input_names, list(chain.from_iterable(variables.values())))
    return baselines | {JOINT_CONFOUND: joint_baseline}


def _predict_contrast(
    terms: Sequence[KernelTerm], contrast: Contrast, is_train: np.ndarray, seed: int
) -> np.ndarray:
    """Return the log odds or the predicted outcome of every participant, with a row for each fold."""
    response, fold_weights = np.zeros(len(contrast.rows)), np.zeros(is_train.shape)
    response[contrast.rows] = contrast.target.encode_response(contrast.values)
    for weights, mask in zip(fold_weights, is_train, strict=True):
        weights[mask & contrast.rows] = contrast.target.compute_weights(contrast.values[mask[contrast.rows]])
    fitted = predict_by_fold(terms, response, fold_weights, seed)
    if not contrast.target.class_names:
        # One mean for all folds: their own means would lower the pooled r, and so hide confounding.
        return contrast.values.mean() + contrast.values.std() * fitted
    # Coefficients are largest when the contradicting rows are held out, so pooling unscaled folds would
    # underestimate the confounding. Every fold's log odds get the same root mean square instead.
    train_rms = np.sqrt(np.average(fitted**2, axis=1, weights=fold_weights, keepdims=True))
    return _LOG_ODDS_RMS * fitted / train_rms.clip(1e-9)


def _measure_overlaps(variables: Sequence[ConfoundVariable], contrast: Contrast) -> list[Overlap]:
    """Return the overlaps of a pair of classes, with masks over the whole cohort."""
    overlaps = []
    for variable in variables if contrast.target.class_names else ():
        if variable.is_categorical and (
            overlap := measure_overlap(variable.values[contrast.rows], contrast.values)
        ):
            is_comparable = np.ones(len(contrast.rows), bool)
            is_comparable[contrast.rows] = overlap.is_comparable
            overlaps.append(replace(overlap, is_comparable=is_comparable))
    return overlaps


def list_input_names(table: pl.DataFrame) -> list[str]:
    """Return the column names of a confounder's table, with one name for all its stimulus indicators."""
    has_indicators = table.select(pl.col(pl.Boolean)).width > 0
    return table.select(pl.exclude(pl.Boolean)).columns + (["stimuli_shown"] if has_indicators else [])
