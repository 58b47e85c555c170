"""The `rocket` method: Detach-ROCKET on each trial's fixation sequence."""

from dataclasses import asdict

import numpy as np
import polars as pl
from pydantic import Field
from scipy.special import expit

from gazefold.config.base import ConfigTable
from gazefold.core.splits import make_inner_splits
from gazefold.exceptions import require_extra
from gazefold.methods._sequences.encoder import (
    SequenceEncoder,
    append_aoi_indicators,
    select_indicator_aois,
)
from gazefold.methods._sequences.method import SequenceMethod
from gazefold.methods._sequences.windows import select_window_length
from gazefold.methods.fitting import Prepared, State, TrainingSet
from gazefold.methods.reporting import ExplanationContext, HeldOutPredictions, SectionContext
lazy from gazefold.methods._sequences.explanations import build_trial_explanation, distribute_log_odds
lazy from gazefold.methods.rocket.detach import fit_pruned_ridge
lazy from gazefold.methods.rocket.sections import build_summary_section
lazy from gazefold.methods.rocket.summary import RocketSummary
lazy from gazefold.methods.rocket.transform import Kernels, apply_kernels
lazy from gazefold.report.section import Section

# The first inner fold is the validation set.
_INNER_FOLD_COUNT = 3


class Rocket(SequenceMethod):
    name = "rocket"
    order = 30
    section = "rocket"
    fit_s_per_1000_fixations = 0.1
    description = (
        "Each trial's fixations were transformed by random convolutional kernels (ROCKET; Dempster et al., "
        "2020) and classified by ridge regression with equal class weights, after the weakest features had "
        "been pruned (Detach-ROCKET; Uribarri et al., 2024). A third of the training participants chose the "
        "penalty, the pruning and the scale of the probabilities. A participant's probability is the mean "
        "over their trials."
    )
    references = (
        "Dempster, A., Petitjean, F., & Webb, G. I. (2020). ROCKET: Exceptionally fast and accurate time "
        "series classification using random convolutional kernels. Data Mining and Knowledge Discovery, 34, "
        "1454–1495.",
        "Uribarri, G., Barone, F., Ansuini, A., & Fransén, E. (2024). Detach-ROCKET: Sequential feature "
        "selection for time series classification with random convolutional kernels. Data Mining and "
        "Knowledge Discovery, 38, 3922–3947.",
    )

    class Settings(ConfigTable):
        kernels: int = Field(2000, ge=1, le=20_000)
        """The number of random kernels, each of which gives two features. ROCKET's authors use 10,000, but
        the cost of pruning grows faster than linearly.
        """
        trade_off: float = Field(0.1, ge=0)
        """The weight of the pruned proportion against validation accuracy. 0 selects the most accurate size.
        """

    def fit(self, training: TrainingSet, seed: int) -> State:
        require_extra("rocket", "aeon")
        encoder = SequenceEncoder.fit(training.prepared, training.labels, grid_size=1)
        sequences = encoder.transform(training.prepared)
        aois = select_indicator_aois(encoder, sequences)
        values, window_length = (
            append_aoi_indicators(sequences, aois),
            select_window_length(sequences.lengths),
        )
        kernels = Kernels.generate_random(self.settings.kernels, values.shape[1], window_length, seed)
        splits = make_inner_splits(training.labels, training.families, _INNER_FOLD_COUNT, seed)
        model, hyperparameters = fit_pruned_ridge(
            apply_kernels(kernels, values, sequences.lengths, window_length),
            training.labels[sequences.participant_indices],
            np.isin(sequences.participant_indices, splits[0][1] if splits else []),
            self.settings.trade_off,
        )
        # Kernel k yields columns 2k and 2k + 1. Only kernels with a retained column are stored.
        retained_kernels, kernel_indices = np.unique(model.columns // 2, return_inverse=True)
        coefficients = np.zeros((len(retained_kernels), 2))
        coefficients[kernel_indices, model.columns % 2] = model.coefficients
        return encoder.to_state(
            kernels.select_subset(retained_kernels).to_arrays() | {"coefficients": coefficients.ravel()},
            **asdict(hyperparameters),
            aois=aois,
            window=window_length,
            intercept=model.intercept,
        )

    def predict(self, state: State, prepared: Prepared) -> pl.DataFrame:
        require_extra("rocket", "aeon")
        sequences = SequenceEncoder.from_state(state).transform(prepared)
        values = append_aoi_indicators(sequences, state.values["aois"])
        x = apply_kernels(
            Kernels.from_arrays(state.arrays), values, sequences.lengths, state.values["window"]
        )
        probability = expit(x @ state.arrays["coefficients"] + state.values["intercept"])
        return sequences.build_scores(list(prepared), probability)

    def explain(self, state: State, prepared: Prepared) -> dict[str, pl.DataFrame]:
        """Return `fixations`, each with an equal share of its trial's log odds, and the size of the `fit`."""
        model_size = {name: state.values[name] for name in ("kept_share", "window")}
        return {
            "fixations": distribute_log_odds(self.predict(state, prepared), prepared),
            "fit": pl.DataFrame({"participant": list(prepared)} | model_size),
        }

    def summarize(self, held_out: HeldOutPredictions) -> RocketSummary:
        fits = held_out.explanations["fit"].drop("participant").unique(maintain_order=True)
        return RocketSummary.model_validate({"feature_count": 2 * self.settings.kernels, "fits": fits})

    def build_section(self, summary: RocketSummary, context: SectionContext) -> Section:
        return build_summary_section(summary)

    def build_explanation(self, context: ExplanationContext) -> Section:
        return build_trial_explanation(context)
