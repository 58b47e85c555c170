"""The training settings that AOI-Net and its counterparts share."""

from pydantic import Field

from gazefold.config.base import ConfigTable


class TrainingSettings(ConfigTable):
    learning_rate: float = Field(1e-3, gt=0)
    """The learning rate of AdamW."""
    weight_decay: float = Field(1e-5, ge=0)
    """The weight decay of AdamW."""
    batch_size: int = Field(32, ge=2, le=4096)
    """The number of trials in a training step."""
    epochs: int = Field(50, ge=1, le=10_000)
    """The maximum number of epochs."""
    patience: int = Field(8, ge=1)
    """The number of epochs without a lower validation loss after which training stops."""
