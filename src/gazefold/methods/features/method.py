"""The `features` method: L2 logistic regression on interpretable gaze statistics."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial

import numpy as np
import polars as pl

from gazefold._utils.cache import Arrays
from gazefold._utils.formatting import format_plural, join_phrases
from gazefold._utils.plugins import is_builtin
from gazefold.core.cohort import Recordings
from gazefold.core.target import ALL_TARGET_KINDS, Target
from gazefold.features.table import FeatureTable
from gazefold.methods._contrasts import build_score_table, fit_contrasts, get_contrast_states
from gazefold.methods._tabular.extraction import extract_participant_features
from gazefold.methods._tabular.scaler import FeatureScaler
from gazefold.methods.base import Method
from gazefold.methods.features.logistic import fit_logistic_cv
from gazefold.methods.features.ridge import fit_ridge_cv
from gazefold.methods.fitting import Prepared, State, TrainingSet
from gazefold.methods.preparation import prepare_participants
from gazefold.methods.refits import BatchRefitter, Refit
from gazefold.methods.reporting import ExplanationContext, HeldOutPredictions, SectionContext
lazy from gazefold.methods.features.sections import build_explanation_section, build_summary_section
lazy from gazefold.methods.features.summary import (
    FeatureSummary,
    build_contributions_table,
    summarize_contributions,
)
lazy from gazefold.report.section import Section

_PAIRWISE_DESCRIPTION = (
    "One such model was fitted to each pair of classes. A class's mean log odds against all classes gave "
    "its probability, through the softmax function."
)


class FeaturesMethod(BatchRefitter):
    name = "features"
    order = 1
    section = "features"
    cheap = True
    target_kinds = ALL_TARGET_KINDS
    description = (
        "The statistics were standardised and entered into a ridge logistic regression with equal class "
        "weights (Hoerl & Kennard, 1970), whose penalty was chosen by five-fold cross-validation among the "
        "training participants."
    )
    # Replaces `description` for a continuous outcome.
    regression_description = (
        "The statistics were standardised and entered into a ridge regression (Hoerl & Kennard, 1970), "
        "whose penalty was chosen by five-fold cross-validation among the training participants."
    )
    references: tuple[str, ...] = (
        "Hoerl, A. E., & Kennard, R. W. (1970). Ridge regression: Biased estimation for nonorthogonal "
        "problems. Technometrics, 12, 55–67.",
    )

    def describe(self, recordings: Recordings, target: Target) -> str:
        sentences = [
            _describe_inputs(recordings, self._list_inputs(recordings)),
            self.regression_description if target.kind == "continuous" else self.description,
            *self._describe_further_scores(recordings, target),
        ]
        return " ".join([*sentences, _PAIRWISE_DESCRIPTION] if target.kind == "multiclass" else sentences)

    def _list_inputs(self, recordings: Recordings) -> list[tuple[pl.DataFrame | None, str]]:
        """Return each table that the method can use, with the phrase for what it derives from it."""
        return [
            (recordings.fixations, "statistics of their fixations and saccades"),
            (recordings.images, "statistics of the colour and layout of their scanpath images"),
        ]

    def _describe_further_scores(self, recordings: Recordings, target: Target) -> list[str]:
        return []

    def lacks(self, recordings: Recordings) -> str | None:
        has_aoi_hits = recordings.samples is not None and "aoi" in recordings.samples
        has_data = has_aoi_hits or recordings.get_tables().keys() & {"fixations", "images", "measures"}
        return None if has_data else "fixations, scanpath images or measures"

    def get_preparation_key(self) -> str:
        return "features"

    def prepare(self, recordings: Recordings) -> Arrays:
        return extract_participant_features(recordings)

    def build_feature_table(self, prepared: Prepared) -> FeatureTable:
        """Return the features of `features.csv` from the arrays of `prepare`."""
        return FeatureTable.from_arrays(prepared)

    def fit(self, training: TrainingSet, seed: int) -> State:
        return fit_contrasts(training, partial(self._fit_contrast, seed=seed))

    def predict(self, state: State, prepared: Prepared) -> pl.DataFrame:
        target, states = get_contrast_states(state)
        linear_scores = [self._compute_linear_scores(contrast, prepared) for contrast in states]
        return build_score_table(list(prepared), target, target.combine_linear_scores(linear_scores))

    def explain(self, state: State, prepared: Prepared) -> dict[str, pl.DataFrame]:
        """Return the tables of every contrast, with its index as `contrast`."""
        tables: dict[str, list[pl.DataFrame]] = {}
        for index, contrast in enumerate(get_contrast_states(state)[1]):
            for name, table in self._explain_contrast(contrast, prepared).items():
                tables.setdefault(name, []).append(table.with_columns(contrast=index))
        return {name: pl.concat(parts, how="vertical_relaxed") for name, parts in tables.items()}

    def _fit_contrast(self, training: TrainingSet, seed: int) -> State:
        return _fit_table(FeatureTable.from_arrays(training.prepared), training, seed)

    def _score_refits(self, dataset: TrainingSet, refits: Sequence[Refit]) -> Iterator[np.ndarray]:
        table = FeatureTable.from_arrays(dataset.prepared)
        for refit in refits:
            state = _fit_table(table.select_rows(refit.training_rows), refit.training, refit.seed)
            yield self._compute_linear_scores(state, refit.test)

    def _compute_linear_scores(self, state: State, prepared: Prepared) -> np.ndarray:
        """Return the log odds, or the predicted outcome."""
        return _compute_contributions(state, prepared).sum(axis=1) + state.values["intercept"]

    def _explain_contrast(self, state: State, prepared: Prepared) -> dict[str, pl.DataFrame]:
        """Return `contributions`: each statistic's term in each participant's linear score."""
        contributions = _compute_contributions(state, prepared)
        return {"contributions": build_contributions_table(prepared, state.values["names"], contributions)}

    def summarize(self, held_out: HeldOutPredictions) -> FeatureSummary:
        return summarize_contributions(held_out)

    def build_section(self, summary: FeatureSummary, context: SectionContext) -> Section | None:
        return build_summary_section(summary, context)

    def build_explanation(self, context: ExplanationContext) -> Section:
        return build_explanation_section(context)


def _describe_inputs(recordings: Recordings, inputs: Sequence[tuple[pl.DataFrame | None, str]]) -> str:
    """Return a sentence of the phrases whose table is present, and of the AOI statistics if any."""
    phrases = [f"by {phrase}" for table, phrase in inputs if table is not None]
    if recordings.trials is not None and "aois" in recordings.trials.columns:
        phrases.append("by statistics of their gaze on the areas of interest")
    if recordings.measures is not None:
        phrases.append(f"by {format_plural(recordings.measures.width - 2, 'ready-made measure')}")
    return f"Each participant was described {join_phrases(phrases)}."


def _fit_table(features: FeatureTable, training: TrainingSet, seed: int) -> State:
    scaler, table = FeatureScaler.fit_transform_table(features, training.groups)
    fit_model = fit_ridge_cv if training.target.kind == "continuous" else fit_logistic_cv
    coefficients, intercept = fit_model(table.values, training.labels, training.families, seed)
    return scaler.to_state({"coefficients": coefficients}, intercept=intercept)


def _compute_contributions(state: State, prepared: Prepared) -> np.ndarray:
    return FeatureScaler.from_state(state).transform(prepared) * state.arrays["coefficients"]


def compute_feature_table(
    recordings: Recordings, prepared_inputs: Iterable[tuple[Method, Prepared]] = ()
) -> FeatureTable:
    """Compute the features of `features.csv`, using the cache.

    Parameters
    ----------
    recordings : Recordings
        The data of any number of participants.
    prepared_inputs : iterable of (Method, mapping), default empty
        Methods with their prepared arrays of `recordings`. If those contain the features, they are reused.

    Returns
    -------
    FeatureTable
        One row per participant who has at least one feature.
    """
    for method, prepared in prepared_inputs:
        if isinstance(method, FeaturesMethod) and is_builtin(type(method).__module__):
            return method.build_feature_table(prepared)
    return FeatureTable.from_arrays(prepare_participants(FeaturesMethod(), recordings)[0])
