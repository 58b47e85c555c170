"""`[audit]`: settings of the confounder, permutation and screening checks."""

import re
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, field_validator

from gazefold.config.base import ConfigTable, StringList


def _parse_proportion(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    if ratio := re.fullmatch(r"\s*(\d+)\s*(?:in|/)\s*([1-9]\d*)\s*", value):
        return int(ratio[1]) / int(ratio[2])
    if percent := re.fullmatch(r"\s*(\d+(?:[.,]\d+)?)\s*%\s*", value):
        return float(percent[1].replace(",", ".")) / 100
    return value


def _convert_to_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


# Written as 0.02, "2%" or "1 in 50".
Proportion = Annotated[float, Field(gt=0, lt=1), BeforeValidator(_parse_proportion)]


class AuditConfig(ConfigTable):
    prevalence: Annotated[list[Proportion], BeforeValidator(_convert_to_list)] = []
    """Prevalences for predictive values, besides the two default ones. Write `0.02`, `"2%"` or `"1 in 50"`.
    """
    specificity: Proportion = 0.9
    """The specificity at which sensitivity is also reported. Each fold's threshold is set on the controls of
    the other folds.
    """
    confounds: StringList = []
    """Columns of `[participants] covariates` that join age and sex in `confound:demographics`."""
    permutations: int | None = Field(None, ge=0, le=100_000)
    """The number of permutations: 0, or at least 19. By default, fast methods such as `auto` and `features`
    are permuted until the decision is stable, and other methods are not.
    """
    leaky_split: bool = False
    """Whether to also report the inflated score of a random split of trials or images."""

    @field_validator("permutations")
    @classmethod
    def _validate_permutation_count(cls, count: int | None) -> int | None:
        if count and count < 19:
            raise ValueError(f"{count} could never give p ≤ 0.05; use at least 19, or 0 for no test")
        return count
