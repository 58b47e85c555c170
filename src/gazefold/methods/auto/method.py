"""The default method, `auto`: a stack of ridge classifiers and the two normative measures."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import polars as pl

from gazefold._utils.cache import Arrays
from gazefold.core.cohort import Recordings
from gazefold.core.target import Target
from gazefold.features.gaze_track import compute_gaze_track, has_gaze_positions
from gazefold.features.table import FeatureTable
from gazefold.methods._contrasts import fit_contrasts
from gazefold.methods._stacking import fit_linear_meta_learner, fit_meta_learner
from gazefold.methods.auto.ridge import fit_ridge_ensemble
from gazefold.methods.auto.transformer import ViewInputs, ViewTransformer
from gazefold.methods.auto.views import MAP_VIEW, MEASURES_VIEW, prepare_views, select_shared_features
from gazefold.methods.features.method import FeaturesMethod
from gazefold.methods.fitting import Prepared, State, TrainingSet
from gazefold.methods.normative.method import DENSITY_DESCRIPTION
from gazefold.methods.normative.refits import compute_refit_terms
from gazefold.methods.normative.scorer import NormativeScorer
from gazefold.methods.refits import Refit
lazy from gazefold.methods.features.summary import build_contributions_table

# Fixations are explained only on the stimuli with the largest absolute contributions.
_MAX_EXPLAINED_STIMULI = 6


class Auto(FeaturesMethod):
    name = "auto"
    order = 0
    description = (
        "Ridge classifiers with equal class weights (Hoerl & Kennard, 1970) were fitted to each description "
        "and to all together, and averaged. Scores were weighted and calibrated by logistic regression on "
        "their leave-one-family-out values among the training participants (Wolpert, 1992)."
    )
    regression_description = (
        "Ridge regressions (Hoerl & Kennard, 1970) were fitted to each description and to all together, and "
        "averaged. Scores were weighted by linear regression on their leave-one-family-out values among the "
        "training participants (Wolpert, 1992)."
    )
    references = (
        *FeaturesMethod.references,
        "Wolpert, D. H. (1992). Stacked generalization. Neural Networks, 5, 241–259.",
    )

    def _list_inputs(self, recordings: Recordings) -> list[tuple[pl.DataFrame | None, str]]:
        tracked_samples = recordings.samples if has_gaze_positions(recordings) else None
        return [
            (recordings.fixations, "statistics and distributions of their fixations and saccades"),
            (recordings.fixations, "a map of their fixations on each stimulus"),
            (tracked_samples, "the distribution of their gaze displacement"),
            (recordings.images, "the layout, hue and direction of the lines in their scanpath images"),
        ]

    def _describe_further_scores(self, recordings: Recordings, target: Target) -> list[str]:
        if not has_gaze_positions(recordings):
            return []
        if target.kind == "binary":
            return ["Two normative measures entered this regression as further scores.", DENSITY_DESCRIPTION]
        groups = "classes" if target.class_names else "halves of the training participants by outcome"
        return [
            f"The log-likelihood ratio of a participant's gaze, under the densities of the two {groups} at "
            "the same moment, entered this regression as a further score."
        ]

    def lacks(self, recordings: Recordings) -> str | None:
        return None if has_gaze_positions(recordings) else super().lacks(recordings)

    def get_preparation_key(self) -> str:
        return "auto"

    def prepare(self, recordings: Recordings) -> Arrays:
        return {**prepare_views(recordings), **compute_gaze_track(recordings)}

    def build_feature_table(self, prepared: Prepared) -> FeatureTable:
        return FeatureTable.from_arrays(select_shared_features(prepared))

    def fit(self, training: TrainingSet, seed: int) -> State:
        return fit_contrasts(training, partial(_fit_contrast, target=training.target))

    def _score_refits(self, dataset: TrainingSet, refits: Sequence[Refit]) -> Iterator[np.ndarray]:
        inputs = ViewInputs.from_arrays(dataset.prepared)
        for refit, terms in zip(refits, compute_refit_terms(dataset, refits), strict=True):
            rows = refit.training_rows
            state, term_weights = _fit_stack(inputs, rows, refit.training, terms[rows], dataset.target)
            yield self._compute_linear_scores(state, refit.test) + terms[refit.test_rows] @ term_weights

    def _compute_linear_scores(self, state: State, prepared: Prepared) -> np.ndarray:
        linear_scores = np.full(len(prepared), state.values["intercept"])
        for contributions in _compute_contributions(state, prepared).values():
            linear_scores += contributions.sum(axis=1)
        if scorer := NormativeScorer.from_state(state):
            linear_scores += scorer.compute_terms(prepared).sum(axis=1)
        return linear_scores

    def _explain_contrast(self, state: State, prepared: Prepared) -> dict[str, pl.DataFrame]:
        """Return `contributions`, summed over the bins of a density, and `fixations` and `moments` if any."""
        transformer, by_view = ViewTransformer.from_state(state), _compute_contributions(state, prepared)
        names = [
            transformer.scaler.names[index] for indices in transformer.columns.values() for index in indices
        ]
        contributions = np.hstack(
            [
                np.zeros((len(prepared), 0)),
                *(by_view[view] for view in transformer.columns),
                *(by_view[view].sum(axis=1, keepdims=True) for view in transformer.centers),
            ]
        )
        tables = {
            "contributions": build_contributions_table(
                prepared, [*names, *transformer.centers], contributions
            )
        }
        if scorer := NormativeScorer.from_state(state):
            normative = scorer.explain(prepared)
            tables["contributions"] = pl.concat([tables["contributions"], normative["contributions"]])
            tables["moments"] = normative["moments"]
        if MAP_VIEW in by_view:
            shape = transformer.centers[MAP_VIEW].shape
            by_stimulus = by_view[MAP_VIEW].reshape(-1, *shape).sum(axis=2)
            map_weights = state.arrays[f"weights/{MAP_VIEW}"].reshape(shape)
            tables["fixations"] = pl.concat(
                _explain_fixations(
                    participant_id, arrays, transformer.stimuli, map_weights, stimulus_contributions
                )
                for (participant_id, arrays), stimulus_contributions in zip(
                    prepared.items(), by_stimulus, strict=True
                )
            )
        return tables


def _fit_contrast(training: TrainingSet, target: Target) -> State:
    """Fit one contrast of `target`."""
    prepared, rows = training.prepared, np.arange(len(training.prepared))
    fitted = NormativeScorer.fit(prepared, training.groups, training.families)
    scorer, terms = fitted or (None, np.zeros((len(rows), 0)))
    state, term_weights = _fit_stack(ViewInputs.from_arrays(prepared), rows, training, terms, target)
    return scorer.multiply_weights(term_weights).add_to_state(state) if scorer else state


def _fit_stack(
    inputs: ViewInputs, rows: np.ndarray, training: TrainingSet, terms: np.ndarray, target: Target
) -> tuple[State, np.ndarray]:
    """Fit on `rows` of `inputs`. Return the model of the views, and the weights of the normative `terms`."""
    (contrast,) = training.target.split_values(training.labels)
    transformer, views = ViewTransformer.fit_transform(inputs, rows, training.groups)
    # Ready-made measures get a weight of their own, which the many gaze views would otherwise dilute.
    measures = {MEASURES_VIEW: views.pop(MEASURES_VIEW)} if MEASURES_VIEW in views else {}
    ridges = [
        fit_ridge_ensemble(view_set, contrast.values, training.families, contrast.target)
        for view_set in [view_set for view_set in (views, measures) if view_set] or [views]
    ]
    # The proximity is to the controls, and only a binary target says which class those are.
    used_terms = terms if target.kind == "binary" else terms[:, :1]
    fit_weights = fit_linear_meta_learner if target.kind == "continuous" else fit_meta_learner
    weights, intercept = fit_weights(
        np.column_stack([*(ridge.held_out_scores for ridge in ridges), used_terms]), contrast.values
    )
    term_weights = np.zeros(terms.shape[1])
    term_weights[: used_terms.shape[1]] = weights[len(ridges) :]
    arrays: dict[str, np.ndarray] = {}
    for weight, ridge in zip(weights.tolist(), ridges, strict=False):
        arrays |= {f"weights/{name}": weight * values for name, values in ridge.coefficients.items()}
        intercept += weight * ridge.intercept
    return transformer.to_state(arrays, intercept=intercept), term_weights


def _compute_contributions(state: State, prepared: Prepared) -> dict[str, np.ndarray]:
    views = ViewTransformer.from_state(state).transform(prepared)
    return {name: view * state.arrays[f"weights/{name}"].astype(float) for name, view in views.items()}


def _explain_fixations(
    participant_id: str,
    arrays: Arrays,
    stimuli: list[str],
    map_weights: np.ndarray,
    stimulus_contributions: np.ndarray,
) -> pl.DataFrame:
    """Look up the map coefficient at each fixation. `fixation` is its row index within the participant."""
    fixation_indices, log_odds = [np.zeros(0, int)], [np.zeros(0)]
    if "maps" in arrays:
        for index in np.argsort(-abs(stimulus_contributions))[:_MAX_EXPLAINED_STIMULI]:
            rows = np.flatnonzero((arrays["stimuli"] == stimuli[index])[arrays["map_of"]])
            fixation_indices.append(rows)
            log_odds.append(map_weights[index, arrays["cell_of"][rows]])
    rows = np.concatenate(fixation_indices)
    participant_ids = pl.Series([participant_id] * len(rows), dtype=pl.String)
    return pl.DataFrame(
        {"fixation": rows, "log_odds": np.concatenate(log_odds), "participant": participant_ids}
    )
