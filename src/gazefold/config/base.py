"""The base class of the study file's tables, and the formatting of validation errors."""

from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError

from gazefold.exceptions import InputError


class ConfigTable(BaseModel):
    """An immutable table of settings. An unknown key is an error, because it is usually a typo."""

    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True, allow_inf_nan=False)


def _convert_to_string_list(value: Any) -> list[Any]:
    values = value if isinstance(value, list | tuple) else [value]
    return [str(item) if isinstance(item, bool) else item for item in values]


# A list of strings, which may be written as a single value.
StringList = Annotated[list[str], BeforeValidator(_convert_to_string_list)]


def validate_model[T: BaseModel](model: type[T], values: Mapping[str, Any], source_name: str) -> T:
    """Validate `values` as `model`, or raise an InputError that names `source_name` and each invalid key."""
    try:
        return model.model_validate(values)
    except ValidationError as error:
        raise InputError(
            f"{source_name}: " + " ".join(map(format_validation_error, error.errors()))
        ) from None


def format_validation_error(error: Any) -> str:
    """Describe one of pydantic's errors in a sentence that names the key."""
    key = ".".join(str(part + 1 if isinstance(part, int) else part) for part in error["loc"])
    match error["type"]:
        case "missing":
            return f"{key} is missing."
        case "extra_forbidden":
            return f"{key} is not a known setting."
        case "value_error":
            return f"{key}{': ' if key else ''}{error['ctx']['error']}."
    return f"{key} is {error['input']!r}; {error['msg'][0].lower()}{error['msg'][1:]}."
