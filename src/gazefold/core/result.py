"""The base class of typed results."""

import math
import reprlib
from typing import Annotated, Any

import numpy as np
import polars as pl
from markupsafe import Markup
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from gazefold._utils.output import to_json_compatible

# A statistic that can be undefined: NaN in Python, null in JSON.
Statistic = Annotated[float, BeforeValidator(lambda value: math.nan if value is None else value)]

_ABBREVIATED = reprlib.Repr(maxlevel=2, maxother=160, maxstring=120)


class Result(BaseModel):
    """An immutable result whose serialization is its entry in `results.json`.

    Constructors accept NumPy values for numbers and lists, and a data frame for a list of rows.
    """

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        serialize_by_alias=True,
        validate_by_name=True,
        arbitrary_types_allowed=True,
        defer_build=True,  # most commands use few of the result types
    )

    @model_validator(mode="before")
    @classmethod
    def _convert_arrays(cls, values: Any) -> Any:
        if not isinstance(values, dict):
            return values
        return {name: cls._convert_value(name, value) for name, value in values.items()}

    @classmethod
    def _convert_value(cls, name: str, value: Any) -> Any:
        if (field := cls.__pydantic_fields__.get(name)) and field.exclude:
            return value
        if isinstance(value, pl.DataFrame):
            return value.to_dicts()
        return value.tolist() if isinstance(value, np.ndarray | np.generic) else value

    def to_dict(self) -> dict[str, Any]:
        """Serialize to JSON types, with None for NaN."""
        return to_json_compatible(self.model_dump())

    def __repr__(self) -> str:
        fields = ", ".join(f"{name}={_ABBREVIATED.repr(value)}" for name, value in self)
        return f"{type(self).__name__}({fields})"

    __str__ = __repr__

    def _repr_html_(self) -> str:
        row = Markup('<tr><th>{}</th><td style="text-align: left">{}</td></tr>')
        rows = Markup().join(row.format(name, _ABBREVIATED.repr(value)) for name, value in self)
        return Markup("<table><caption>{}</caption>{}</table>").format(type(self).__name__, rows)


def create_optional_field(alias: str | None = None) -> Any:
    """Return a field that defaults to None, and is then omitted from the serialization."""
    return Field(default=None, alias=alias, exclude_if=lambda value: value is None)
