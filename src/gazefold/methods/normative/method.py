"""The `normative` method: a participant's gaze against each class's gaze density at the same moment."""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl
from scipy.special import expit

from gazefold._utils.cache import Arrays
from gazefold.core.cohort import Recordings
from gazefold.features.gaze_track import compute_gaze_track, has_gaze_positions
from gazefold.methods._stacking import fit_meta_learner
from gazefold.methods.base import Unscorable, scores
from gazefold.methods.fitting import Prepared, State, TrainingSet
from gazefold.methods.normative.model import MEASURES
from gazefold.methods.normative.refits import compute_refit_terms
from gazefold.methods.normative.scorer import NormativeScorer
from gazefold.methods.refits import BatchRefitter, Refit
from gazefold.methods.reporting import ExplanationContext, HeldOutPredictions, SectionContext
lazy from gazefold.methods.normative.sections import build_explanation_section, build_summary_section
lazy from gazefold.methods.normative.summary import NormativeSummary, summarize_measures
lazy from gazefold.report.section import Section

DENSITY_DESCRIPTION = (
    "The gaze density of each group was estimated among the training participants for every 200 ms of a "
    "video, and for the first second and the remainder of a picture, with Gaussian kernels of about 1°, 2° "
    "and 4°. A participant's gaze was summarised by its mean log density under the controls and by its mean "
    "log-likelihood ratio, with their own family left out."
)


class Normative(BatchRefitter):
    name = "normative"
    order = 2
    section = "normative"
    cheap = True
    description = (
        f"{DENSITY_DESCRIPTION} The two measures were combined by logistic regression with equal class "
        "weights. The Proximity Index (Kojovic et al., 2024) was computed from the controls' 1° density."
    )
    references = (
        "Kojovic, N., Cekic, S., Herce Castañón, S., Franchini, M., Sperdin, H. F., Sandini, C., Jan, R. K., "
        "Zöller, D., Ben Hadid, L., Bavelier, D., & Schaer, M. (2024). Unraveling the developmental dynamic "
        "of visual exploration of social interactions in autism. eLife, 13, e85623.",
    )

    def lacks(self, recordings: Recordings) -> str | None:
        return None if has_gaze_positions(recordings) else "gaze positions"

    def prepare(self, recordings: Recordings) -> Arrays:
        if not (track := compute_gaze_track(recordings)):
            raise Unscorable("no tracked gaze position")
        return track

    def fit(self, training: TrainingSet, seed: int) -> State:
        if (fitted := NormativeScorer.fit(training.prepared, training.labels, training.families)) is None:
            return State(values={"intercept": 0.0})
        scorer, terms = fitted
        weights, intercept = fit_meta_learner(terms, training.labels)
        return scorer.multiply_weights(weights).add_to_state(State(values={"intercept": intercept}))

    def predict(self, state: State, prepared: Prepared) -> pl.DataFrame:
        """Return the probabilities, with the measures and `proximity_index` as additional columns."""
        names = (*MEASURES, "proximity_index")
        log_odds = np.full(len(prepared), state.values["intercept"])
        measures = np.full((len(prepared), len(names)), np.nan)
        if scorer := NormativeScorer.from_state(state):
            viewings = scorer.model.score(prepared, with_proximity_index=True)
            measures = viewings.average_by_participant(len(prepared))
            log_odds += scorer.scaler.compute_terms(measures[:, : len(MEASURES)]).sum(axis=1)
        columns = pl.DataFrame(measures, names, orient="row", nan_to_null=True)
        return scores(list(prepared), expit(log_odds)).hstack(columns)

    def _score_refits(self, dataset: TrainingSet, refits: Sequence[Refit]) -> Iterator[np.ndarray]:
        for refit, terms in zip(refits, compute_refit_terms(dataset, refits), strict=True):
            if terms.size:
                weights, intercept = fit_meta_learner(terms[refit.training_rows], refit.training.labels)
                yield terms[refit.test_rows] @ weights + intercept
            else:
                yield np.zeros(len(refit.test_rows))

    def explain(self, state: State, prepared: Prepared) -> dict[str, pl.DataFrame]:
        scorer = NormativeScorer.from_state(state)
        return scorer.explain(prepared) if scorer else {}

    def summarize(self, held_out: HeldOutPredictions) -> NormativeSummary:
        return summarize_measures(held_out)

    def build_tables(self, summary: NormativeSummary) -> dict[str, pl.DataFrame]:
        return {"normative": pl.DataFrame([dict(row) for row in summary.participants]).fill_nan(None)}

    def build_section(self, summary: NormativeSummary, context: SectionContext) -> Section:
        return build_summary_section(summary, context)

    def build_explanation(self, context: ExplanationContext) -> Section:
        return build_explanation_section(context)
