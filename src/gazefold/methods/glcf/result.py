"""The `details` of a scanpath image method in `results.json`."""

from typing import Annotated

from pydantic import Field

from gazefold.core.result import Result, Statistic

# One value per patch, rows × columns. The key is omitted for a network without this map.
PatchMap = Annotated[list[list[float]] | None, Field(exclude_if=lambda value: value is None)]


class ParticipantScore(Result):
    """A participant's held-out probability."""

    participant: str
    """The participant's ID."""
    label: int
    """0 for the negative class, and 1 for the positive class."""
    probability: float
    """Held-out probability of the positive class, averaged over images and repeats."""
    spread: Statistic
    """Standard deviation of that probability between repeats."""


class ImageProbabilities(ParticipantScore):
    """A participant's held-out probability, overall and for each image."""

    images: list[float]
    """Each image's probability of the positive class, averaged over repeats."""


class Misclassification(ParticipantScore):
    """A misclassified participant."""

    distance: float
    """Absolute difference between `probability` and the decision threshold of 0.5."""
    image_count: int = Field(alias="images")
    """Number of the participant's images."""
    by_repeat: list[float]
    """The participant's probability in each repeat."""


class GateWeights(Result):
    """The gate weights of one class, from 0 (only the CNN) to 1 (only the ViT)."""

    values: list[float]
    """Each participant's weight, averaged over patches, images and repeats."""
    mean: float
    """The mean of those weights."""
    std: Statistic = Field(alias="deviation")
    """Their standard deviation."""


class GateComparison(Result):
    """Mann–Whitney test of the gate weights between the classes."""

    groups: list[GateWeights]
    """The weights of the negative class, and then of the positive class."""
    u: float
    """The U statistic, which counts the pairs in which the positive participant's weight is higher."""
    p: Statistic
    """Its two-sided p value."""


class PatchMaps(Result):
    """Maps with one value for each patch of the image."""

    patch_log_odds: PatchMap = None
    """Each patch's term in the log odds, as rows × columns. It is omitted if the network has no such map."""
    gate: PatchMap = None
    """Each patch's weight, from 0 (CNN) to 1 (ViT), as rows × columns. It is omitted without a gate."""


class ClassMaps(PatchMaps):
    """Maps averaged over the participants of one class."""

    label: int
    """0 for the negative class, and 1 for the positive class."""


class ScoredImage(PatchMaps):
    """One image with its score and maps."""

    participant: str
    """The participant's ID."""
    sample: int
    """Index of the image among the participant's images, from 0."""
    stimulus: str | None
    """Name of the stimulus, if it is known."""
    probability: float
    """The image's probability of the positive class."""
    source: str
    """What the image was made from, as in the summary's `source`."""
    log_odds: float
    """The natural logarithm of the odds of `probability`."""
    png_base64: str = Field(alias="picture")
    """The network's input image, as a PNG file in Base64."""


class HeldOutImage(ScoredImage):
    """A scored image of a held-out participant."""

    repeat: int
    """Index of the repeat, from 0."""
    fold: int
    """Index of the fold in which the participant was held out, from 0."""
    label: int
    """0 for the negative class, and 1 for the positive class."""


class ImageSummary(Result):
    """Per-image results of a scanpath image method (the GLCF-Net paper's §3.2 and §3.8)."""

    source: str
    """"files", or "samples" or "fixations" for drawn images, with a remark if the screen size is unknown."""
    image_probabilities: list[ImageProbabilities]
    misclassified: list[Misclassification]
    gate: GateComparison | None
    mean_maps: list[ClassMaps]
    examples: list[HeldOutImage]
    """The lowest- and highest-scored image of each class in the first repeat."""
