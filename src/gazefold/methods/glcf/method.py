"""The methods `glcf-net`, `vit-b16`, `resnet50`, `densenet121` and `vgg19`."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
import polars as pl
lazy from torch import nn

from gazefold._utils.cache import Arrays
from gazefold.config.weights import UNTRAINED_WEIGHTS
from gazefold.core.cohort import Recordings
from gazefold.exceptions import InputError, require_extra
from gazefold.features.gaze_track import has_gaze_positions
from gazefold.methods._torch.weights import ORIGINAL_VIT, compute_weights_fingerprint
from gazefold.methods.base import Method
from gazefold.methods.fitting import Prepared, State, TrainingSet
from gazefold.methods.glcf.images import (
    FILE_SOURCE,
    ImageSourceMismatchError,
    estimate_image_count,
    load_image_arrays,
    require_single_source,
    select_image_source,
)
from gazefold.methods.glcf.settings import ImageSettings
from gazefold.methods.reporting import ExplanationContext, HeldOutPredictions, SectionContext
lazy from gazefold.methods._torch.backbones import read_pre_logits
lazy from gazefold.methods._torch.devices import resolve_device, use_seed
lazy from gazefold.methods._torch.state import export_weights, load_weights
lazy from gazefold.methods.glcf.encoder import Encoder
lazy from gazefold.methods.glcf.inference import explain_images, predict_images
lazy from gazefold.methods.glcf.network import GlcfNetwork, build_probe, load_pre_logits
lazy from gazefold.methods.glcf.result import ImageSummary
lazy from gazefold.methods.glcf.sections import build_explanation_section, build_summary_section
lazy from gazefold.methods.glcf.summary import summarize_images
lazy from gazefold.methods.glcf.training import fit_network
lazy from gazefold.report.section import Section

_FORMAT_1_VIT = "vit_base_patch16_224.augreg_in21k"
_REQUIRED_DATA = {
    "auto": "scanpath images, gaze samples or fixations",
    "files": "scanpath images",
    "samples": "gaze samples",
    "fixations": "fixations",
}


class ImageMethod(Method):
    """A classifier on the features that a frozen backbone extracts from scanpath images."""

    Settings = ImageSettings
    section = "scanpath_images"
    uses_torch = True
    memory_gb = 2.0
    references = (
        "Carette, R., Elbattah, M., Cilia, F., Dequen, G., Guérin, J.-L., & Bosche, J. (2019). Learning to "
        "predict autism spectrum disorder based on the visual patterns of eye-tracking scanpaths. HEALTHINF.",
        "Participant-independent classification of autism-related visual attention patterns from "
        "eye-tracking scanpath images using a global–local fusion network (the GLCF-Net paper).",
    )
    default_backbone: ClassVar[str]
    # True for a ViT. Its tokens are cached too, so that `glcf-net` and `vit-b16` share one preparation.
    caches_tokens: ClassVar[bool] = False
    # Approximate times per image on one core in float32: the default backbone's pass, and one epoch of a fit.
    encoding_s: ClassVar[float] = 0.5
    epoch_s: ClassVar[float] = 0.0002

    def __init__(self, variant: str | None = None, settings: Mapping[str, Any] = {}, device: str = "auto"):
        super().__init__(
            variant, {**settings, "rotation": True} if variant == "rotation" else settings, device
        )
        self.backbone: str = self.settings.backbone or self.default_backbone
        self.description = self._describe_method()

    def lacks(self, recordings: Recordings) -> str | None:
        source = select_image_source(recordings, self.settings.images)
        has_images = source == FILE_SOURCE or (source is not None and has_gaze_positions(recordings))
        return None if has_images else _REQUIRED_DATA[self.settings.images]

    def get_preparation_key(self) -> Any:
        fingerprint = compute_weights_fingerprint(self.backbone, self.settings.weights)
        return [
            "scanpath images",
            fingerprint,
            self.caches_tokens,
            self.settings.images,
            self.settings.precision,
        ]

    def estimate_cpu_seconds(self, recordings: Recordings, fit_count: int) -> float:
        epoch_s = self.epoch_s + self.settings.rotation * self.encoding_s / 2
        image_s = self.encoding_s + fit_count * self.settings.epochs * epoch_s
        return estimate_image_count(recordings, self.settings.images) * image_s

    def configure_for_holdout(self) -> Method:
        settings = self.settings.model_dump() | {"rotation": True, "choose_epoch": True}
        return type(self)(self.variant, settings, self.device)

    def prepare(self, recordings: Recordings) -> Arrays:
        encoder = self._create_encoder()
        arrays = load_image_arrays(recordings, self.settings.images, encoder.input_size)
        fingerprint = np.array(compute_weights_fingerprint(self.backbone, self.settings.weights))
        return arrays | encoder(arrays["pixels"]) | {"backbone": fingerprint}

    def fit(self, training: TrainingSet, seed: int) -> State:
        source = require_single_source(training.prepared)
        arrays = next(iter(training.prepared.values()))
        width = arrays["features"].shape[1]
        network = self._initialize_network(width, seed)
        load_pre_logits(network, read_pre_logits(self.backbone, self.settings.weights))
        rotation_encoder = self._create_encoder() if self.settings.rotation else None
        history = fit_network(network, training, self.settings, seed, rotation_encoder)
        values = {
            "source": source,
            "backbone": arrays["backbone"].tolist(),
            "width": width,
            "epoch": history.selected_epoch,
        }
        return State(export_weights(network), values)

    def predict(self, state: State, prepared: Prepared) -> pl.DataFrame:
        return predict_images(self._restore_network(state, prepared), prepared)

    def explain(self, state: State, prepared: Prepared) -> dict[str, pl.DataFrame]:
        return explain_images(self._restore_network(state, prepared), prepared)

    def summarize(self, held_out: HeldOutPredictions) -> ImageSummary:
        return summarize_images(held_out)

    def build_section(self, summary: ImageSummary, context: SectionContext) -> Section:
        return build_summary_section(
            summary,
            self.label,
            context.class_names,
            is_untrained=self.settings.weights == UNTRAINED_WEIGHTS,
            uses_class_token=self.variant != "no-cls",
        )

    def build_explanation(self, context: ExplanationContext) -> Section:
        return build_explanation_section(
            context.explanations["examples"], context.samples["probability"], context.class_names
        )

    def _create_encoder(self) -> Encoder:
        require_extra("networks", "torch", "timm")
        return Encoder(
            self.backbone,
            self.settings.weights,
            resolve_device(self.device),
            mixed_precision=self.settings.precision == "auto",
            with_tokens=self.caches_tokens,
        )

    def _build_network(self, width: int) -> nn.Module:
        return build_probe(width, with_pre_logits=self.caches_tokens)

    def _initialize_network(self, width: int, seed: int) -> nn.Module:
        with use_seed(seed):
            return self._build_network(width).to(resolve_device(self.device))

    def _restore_network(self, state: State, prepared: Prepared) -> nn.Module:
        """Load the weights, after checking that `prepared` has the training source and backbone."""
        if (source := require_single_source(prepared)) != state.values["source"]:
            raise ImageSourceMismatchError(
                f"these scanpath images are made from {source}, and those that the model was "
                f"trained on from {state.values['source']}, which looks different"
            )
        if next(iter(prepared.values()))["backbone"].tolist() != state.values["backbone"]:
            raise InputError(
                f'weights = "{self.settings.weights}" differs from the model\'s training checkpoint.'
            )
        return load_weights(self._initialize_network(state.values["width"], 0), state.arrays)

    def _describe_method(self) -> str:
        settings = self.settings
        return (
            f"Scanpath images (Carette et al., 2019) were encoded by a frozen, "
            f"{'untrained' if settings.weights == UNTRAINED_WEIGHTS else 'pretrained'} {self.backbone}. "
            f"As in the GLCF-Net paper, {self._describe_layers()} then trained for {settings.epochs} epochs "
            f"by AdamW (learning rate {settings.learning_rate:g} on a cosine schedule, weight decay "
            f"{settings.weight_decay:g}), on batches of {settings.batch_size} images drawn to balance "
            f"participants and classes{', half of them rotated by up to 10°' if settings.rotation else ''}."
        ) + (" The epoch was chosen on an eighth of the training participants." * settings.choose_epoch)

    def _describe_layers(self) -> str:
        return "a pre-logits layer and a classifier were" if self.caches_tokens else "a linear classifier was"


class VitB16(ImageMethod):
    """The ViT-B/16 baseline."""

    name = "vit-b16"
    order = 21
    default_backbone = ORIGINAL_VIT
    caches_tokens = True

    def migrate_format_1(self, settings: dict[str, Any], state: State) -> tuple[dict[str, Any], State]:
        return settings | {"backbone": settings.get("backbone") or _FORMAT_1_VIT}, state


class GlcfNet(VitB16):
    """Gated fusion of a frozen ViT's tokens with a residual CNN on its patch embedding."""

    name = "glcf-net"
    order = 20
    variants = ("no-gate", "no-cls", "rotation")
    epoch_s = 0.04

    def _build_network(self, width: int) -> nn.Module:
        return GlcfNetwork(width, gated=self.variant != "no-gate", class_token=self.variant != "no-cls")

    def _describe_layers(self) -> str:
        fusion = "equal fusion" if self.variant == "no-gate" else "gated fusion"
        inputs = "the fused tokens" + ("" if self.variant == "no-cls" else " and the class token")
        return (
            f"a residual CNN on its patch embedding, {fusion} of the two, and a classifier of {inputs} were"
        )


class ResNet50(ImageMethod):
    """The ResNet-50 baseline."""

    name = "resnet50"
    order = 22
    default_backbone = "resnet50.tv_in1k"
    encoding_s = 0.15


class DenseNet121(ImageMethod):
    """The DenseNet-121 baseline."""

    name = "densenet121"
    order = 23
    default_backbone = "densenet121.tv_in1k"
    encoding_s = 0.15


class Vgg19(ImageMethod):
    """The VGG-19 baseline."""

    name = "vgg19"
    order = 24
    default_backbone = "vgg19.tv_in1k"
