"""`[methods.asd-uanet]`."""

from typing import Annotated, Literal, Self

from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from gazefold.config.base import ConfigTable, StringList
from gazefold.config.weights import HUB_WEIGHTS, UNTRAINED_WEIGHTS
from gazefold.exceptions import format_quoted_list
from gazefold.methods.uanet.voting import VotingRule

_PAPER_LEARNING_RATE = 0.001
# At the paper's learning rate, a head does not converge in the few steps of a small study.
HEAD_LEARNING_RATE = 0.01
# Side length of a Grad-CAM map, in cells.
HEATMAP_SIZE = 14


class UANetSettings(ConfigTable):
    members: Annotated[StringList, Field(min_length=1, max_length=12)] = [
        "legacy_xception",
        "resnetv2_50",
        "mobilenetv2_100",
    ]
    """The timm names of the ensemble's networks."""
    weights: str | dict[str, str] = HUB_WEIGHTS
    """`hub` downloads the ImageNet weights. The alternatives are checkpoint paths by member, where members
    without a path are downloaded, and `untrained` for tests.
    """
    epochs: PositiveInt = 50
    """The number of epochs."""
    learning_rate: PositiveFloat | None = None
    """The learning rate of Adagrad. The default is 0.001, or 0.01 with frozen backbones."""
    as_published: bool = False
    """Whether fine-tuning starts from a random head and updates the BatchNorm statistics, as in the paper."""
    image_px: Annotated[int, Field(ge=64, le=512)] | None = None
    """The side length of the input. The default is each network's pretraining size, and a network of a fixed
    size keeps it.
    """
    voting: VotingRule = "fppr"
    """The paper's Fifty Percent Priority Rule, or the unweighted mean."""
    ensemble: Literal["paper", "validation"] = "paper"
    """`validation` selects the member or ensemble with the highest validation accuracy, in place of the
    paper's.
    """

    @model_validator(mode="after")
    def _validate_members(self) -> Self:
        if len(set(self.members)) < len(self.members):
            raise ValueError(f"members lists a network twice: {self.members}")
        if isinstance(self.weights, dict):
            if unknown_names := [name for name in self.weights if name not in self.members]:
                raise ValueError(
                    f"weights names {format_quoted_list(unknown_names)}, but the members are "
                    f"{format_quoted_list(self.members)}"
                )
        elif self.weights not in (HUB_WEIGHTS, UNTRAINED_WEIGHTS) and len(self.members) > 1:
            raise ValueError(
                f"weights is one path, but there are {len(self.members)} members. "
                f'Set a path per member: weights = {{ "{self.members[0]}" = "PATH" }}'
            )
        return self

    def get_learning_rate(self, is_frozen: bool) -> float:
        return self.learning_rate or (HEAD_LEARNING_RATE if is_frozen else _PAPER_LEARNING_RATE)

    def get_weights(self, network: str) -> str:
        return self.weights if isinstance(self.weights, str) else self.weights.get(network, HUB_WEIGHTS)
