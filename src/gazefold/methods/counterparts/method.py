"""One method for each of the counterparts' networks."""

import pkgutil
from collections.abc import Mapping
from functools import partial
from typing import Any, ClassVar

import polars as pl
from pydantic import Field

from gazefold.exceptions import require_extra
from gazefold.methods._sequences.method import SequenceMethod
from gazefold.methods._sequences.settings import TrainingSettings
from gazefold.methods.fitting import Prepared, State, TrainingSet
from gazefold.methods.reporting import ExplanationContext
lazy from gazefold.methods._sequences.explanations import build_trial_explanation, distribute_log_odds
lazy from gazefold.methods._torch.devices import resolve_device
lazy from gazefold.methods.counterparts.model import NetworkBuilder, WindowModel, train_window_model
lazy from gazefold.report.section import Section


class CounterpartMethod(SequenceMethod):
    """A published time-series network that classifies windows of fixations."""

    uses_torch = True
    # The network's `module:class` in the package `networks`. It is imported on first use, with PyTorch.
    network_path: ClassVar[str]
    # Completes "Each trial's fixations were classified by ...".
    architecture: ClassVar[str]

    class Settings(TrainingSettings):
        width: int = Field(32, ge=8, le=512, multiple_of=4)
        """The size of a token, a multiple of 4."""

    def __init__(self, variant: str | None = None, settings: Mapping[str, Any] = {}, device: str = "auto"):
        super().__init__(variant, settings, device)
        self.description = (
            f"Each trial's fixations were classified by {self.architecture}, in gazefold's implementation "
            f"with a width of {self.settings.width}. It was trained with equal class weights for up to "
            f"{self.settings.epochs} epochs, and stopped by a fifth of the training participants. A "
            "participant's probability is the mean over their trials."
        )

    def fit(self, training: TrainingSet, seed: int) -> State:
        build_network = self._import_network()
        return train_window_model(build_network, training, self.settings, seed, resolve_device(self.device))

    def predict(self, state: State, prepared: Prepared) -> pl.DataFrame:
        build_network = self._import_network()
        return WindowModel.from_state(state, build_network, resolve_device(self.device)).predict(prepared)

    def explain(self, state: State, prepared: Prepared) -> dict[str, pl.DataFrame]:
        return {"fixations": distribute_log_odds(self.predict(state, prepared), prepared)}

    def build_explanation(self, context: ExplanationContext) -> Section:
        return build_trial_explanation(context)

    def _import_network(self) -> NetworkBuilder:
        require_extra("networks", "torch")
        network_class = pkgutil.resolve_name(f"{__package__}.networks.{self.network_path}")
        return partial(network_class, width=self.settings.width)


class Informer(CounterpartMethod):
    name = "informer"
    order = 31
    fit_s_per_1000_fixations = 0.4
    network_path = "informer:InformerNetwork"
    architecture = "Informer's encoder (Zhou et al., 2021), a Transformer with ProbSparse self-attention"
    references = (
        "Zhou, H., et al. (2021). Informer: Beyond efficient Transformer for long sequence time-series "
        "forecasting. AAAI Conference on Artificial Intelligence.",
    )


class Crossformer(CounterpartMethod):
    name = "crossformer"
    order = 32
    fit_s_per_1000_fixations = 0.6
    network_path = "crossformer:CrossformerNetwork"
    architecture = "Crossformer's encoder (Zhang & Yan, 2023), which attends across time and across features"
    references = (
        "Zhang, Y., & Yan, J. (2023). Crossformer: Transformer utilizing cross-dimension dependency for "
        "multivariate time series forecasting. International Conference on Learning Representations.",
    )


class TimesNet(CounterpartMethod):
    name = "timesnet"
    order = 33
    fit_s_per_1000_fixations = 0.5
    network_path = "timesnet:TimesNetNetwork"
    architecture = "TimesNet (Wu et al., 2023), which folds a sequence at its dominant periods"
    references = (
        "Wu, H., et al. (2023). TimesNet: Temporal 2D-variation modeling for general time series analysis. "
        "International Conference on Learning Representations.",
    )


class MptsNet(CounterpartMethod):
    name = "mptsnet"
    order = 34
    fit_s_per_1000_fixations = 0.7
    network_path = "mptsnet:MptsNetwork"
    architecture = "MPTSNet (Mu et al., 2025), which convolves periodic segments and attends between them"
    references = (
        "Mu, Y., Shahzad, M., & Zhu, X. X. (2025). MPTSNet: Integrating multiscale periodic local patterns "
        "and global dependencies for multivariate time series classification. AAAI Conference on Artificial "
        "Intelligence.",
    )


class XPatch(CounterpartMethod):
    name = "xpatch"
    order = 35
    fit_s_per_1000_fixations = 0.2
    network_path = "xpatch:XPatchNetwork"
    architecture = "xPatch (Stitsyuk & Choi, 2025), which models an exponential trend and its remainder"
    references = (
        "Stitsyuk, A., & Choi, J. (2025). xPatch: Dual-stream time series forecasting with exponential "
        "seasonal-trend decomposition. AAAI Conference on Artificial Intelligence.",
    )


class EmMixformer(CounterpartMethod):
    name = "emmixformer"
    order = 36
    fit_s_per_1000_fixations = 0.4
    network_path = "emmixformer:EmMixformerNetwork"
    architecture = "EmMixformer (Qin et al., 2025), which mixes an LSTM with attention in time and frequency"
    references = (
        "Qin, H., Zhu, H., Jin, X., Song, Q., El-Yacoubi, M. A., & Gao, X. (2025). EmMixformer: Mix "
        "Transformer for eye movement recognition. IEEE Transactions on Instrumentation and Measurement. "
        "doi:10.1109/TIM.2025.3551452",
    )


class MedSpaformer(CounterpartMethod):
    name = "medspaformer"
    order = 37
    fit_s_per_1000_fixations = 0.7
    network_path = "medspaformer:MedSpaformerNetwork"
    architecture = "MedSpaformer (Ye et al., 2026), which condenses patches of several lengths by attention"
    references = (
        "Ye, J., Zhang, W., Li, Z., Li, J., & Tsung, F. (2026). MedSpaformer: A transferable Transformer "
        "with multi-granularity token sparsification for medical time series classification. AAAI "
        "Conference on Artificial Intelligence. doi:10.1609/aaai.v40i33.40001",
    )
