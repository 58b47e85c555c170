"""`[evaluation]`: the cross-validation protocol."""

from pydantic import Field

from gazefold.config.base import ConfigTable


class EvaluationConfig(ConfigTable):
    folds: int = Field(5, ge=2, le=1000)
    """The number of cross-validation folds."""
    repeats: int = Field(2, ge=1, le=100)
    """The number of times that the folds are drawn anew."""
    seed: int = Field(20260716, ge=0, lt=2**31)
    """The seed of all random choices. The default is that of the GLCF-Net paper."""
    model_per_paradigm: bool = False
    """Whether to also cross-validate a separate model for each paradigm of `[stimuli]`."""
    holdout: bool = False
    """Whether to also run one 7:1:2 split of the participants."""
    initialisations: int = Field(0, ge=0, le=100)
    """The number of additional fits on the first repeat's folds, each with another training seed."""
