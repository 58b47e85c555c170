"""The `aoi-net` method: a gated mixture of a temporal and a structural expert on each trial's fixations."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from gazefold.exceptions import require_extra
from gazefold.methods._sequences.method import SequenceMethod
from gazefold.methods.aoi_net.settings import VARIANTS, Settings
from gazefold.methods.fitting import Prepared, State, TrainingSet
from gazefold.methods.reporting import ExplanationContext, HeldOutPredictions, SectionContext
lazy from gazefold.methods._torch.devices import resolve_device
lazy from gazefold.methods.aoi_net.explanations import explain_predictions
lazy from gazefold.methods.aoi_net.model import AOINetModel
lazy from gazefold.methods.aoi_net.sections import build_explanation_section, build_summary_section
lazy from gazefold.methods.aoi_net.summary import AOINetSummary, summarize_explanations
lazy from gazefold.methods.aoi_net.training import train_model
lazy from gazefold.report.section import Section

_EDGE_DESCRIPTIONS = {
    "aoi": "joined consecutive fixations and those in the same area of interest (AOI)",
    "temporal": "joined consecutive fixations only",
    "knn": "joined consecutive fixations and each one's {neighbours} nearest neighbours on the screen",
    "dynamic": "joined consecutive fixations and a learned choice of those in the same area of interest",
    "weighted": "joined consecutive fixations and, with learned weights, those in the same area of interest",
}


class AOINetMethod(SequenceMethod):
    name = "aoi-net"
    order = 10
    variants = tuple(VARIANTS)
    Settings = Settings
    section = "aoi_net"
    uses_torch = True
    fit_s_per_1000_fixations = 0.5
    references = (
        "Huang, Z., Sun, B., Chen, J., Wang, Y., Chen, T., Ji, Y., Zhang, Y., & Cheung, Y.-M. (2026). "
        "AOI-Net: Structural face AOI-guided eye-gaze track representation learning for autism spectrum "
        "disorder detection.",
    )

    def __init__(self, variant: str | None = None, settings: Mapping[str, Any] = {}, device: str = "auto"):
        super().__init__(variant, {**settings, **VARIANTS.get(variant or "", {})}, device)
        self.description = _describe_settings(self.settings)

    def get_sweep_position(self) -> tuple[str, str] | None:
        fixed_settings, settings = VARIANTS.get(self.variant or "", {}), self.settings
        if fixed_settings.keys() <= {"graph_layers"} and settings.edges != "none":
            return "Graph layers of AOI-Net", str(settings.graph_layers)
        if fixed_settings.get("edges") == "none":
            value = "Transformer" if settings.temporal == "transformer" else str(settings.kernel_size)
            return "Kernel size of AOI-Net's temporal expert", value
        return None

    def fit(self, training: TrainingSet, seed: int) -> State:
        require_extra("networks", "torch")
        return train_model(training, self.settings, seed, resolve_device(self.device))

    def predict(self, state: State, prepared: Prepared) -> pl.DataFrame:
        model = self._load_model(state)
        sequences = model.encode_sequences(prepared)
        probability, structural_weight = model.score_sequences(sequences)
        return sequences.build_scores(
            list(prepared),
            probability,
            gate_temporal=1 - structural_weight,
            gate_structural=structural_weight,
        )

    def explain(self, state: State, prepared: Prepared) -> dict[str, pl.DataFrame]:
        model = self._load_model(state)  # checks for PyTorch before the lazy import below needs it
        return explain_predictions(model, prepared)

    def summarize(self, held_out: HeldOutPredictions) -> AOINetSummary:
        return summarize_explanations(held_out, self.settings.has_gate)

    def build_section(self, summary: AOINetSummary, context: SectionContext) -> Section:
        return build_summary_section(summary, context)

    def build_explanation(self, context: ExplanationContext) -> Section:
        return build_explanation_section(context)

    def _load_model(self, state: State) -> AOINetModel:
        require_extra("networks", "torch")
        return AOINetModel.from_state(state, self.settings, resolve_device(self.device))


def _describe_settings(settings: Settings) -> str:
    convolutions = f"residual convolutions with a kernel of {settings.kernel_size}"
    temporal = "a Transformer" if settings.temporal == "transformer" else convolutions
    parts = [f"Each trial's fixations were classified by AOI-Net (Huang et al., 2026), using {temporal}"]
    if settings.edges != "none":
        fusion = "a learned gate" if settings.has_gate else "equal weights"
        edges = _EDGE_DESCRIPTIONS[settings.edges].format(neighbours=settings.neighbours)
        parts.append(f" and a {settings.graph_layers}-layer graph network that {edges}, fused by {fusion}")
    if settings.has_aoi_indicators:
        parts.append(". Each fixation's area of interest was one of its features")
    if settings.stimulus:
        parts.append(". Unlike the published model, it was told each trial's stimulus")
    if settings.pupil_noise:
        parts.append(f". In training, any pupil size was shifted at random (SD {settings.pupil_noise:g})")
    parts.append(
        f". It was trained with equal class weights (η = {settings.eta:g}) for up to {settings.epochs} "
        "epochs, and stopped by a fifth of the training participants. A participant's probability is the "
        "mean over their trials."
    )
    return "".join(parts)
