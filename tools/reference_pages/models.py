"""The fields, types and descriptions of Pydantic models."""

import json
from collections.abc import Iterator, Sequence
from functools import cache, partial
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Literal, TypeAliasType, Union, get_args, get_origin

import griffe
from pydantic import BaseModel, JsonValue

from reference_pages.markdown import join_alternatives

SOURCE_DIRECTORY = Path(__file__).parents[2] / "src"
# The singular and the plural.
TYPE_NAMES = {
    str: ("string", "strings"),
    int: ("integer", "integers"),
    float: ("number", "numbers"),
    bool: ("Boolean", "Booleans"),
    NoneType: ("null", "null"),
}


def unwrap_annotation(annotation: object) -> object:
    while isinstance(annotation, TypeAliasType) or get_origin(annotation) is Annotated:
        annotation = (
            annotation.__value__ if isinstance(annotation, TypeAliasType) else get_args(annotation)[0]
        )
    return annotation


def is_model(annotation: object) -> bool:
    return isinstance(annotation, type) and issubclass(annotation, BaseModel) and annotation is not BaseModel


def describe_type(
    annotation: object, links: dict[type, str], *, is_toml: bool, is_plural: bool = False
) -> str:
    """Describe a type in the terms of TOML or JSON. `links` has the Markdown text for each model."""
    describe = partial(describe_type, links=links, is_toml=is_toml)
    suffix = "s" if is_plural else ""
    annotation = object if annotation is JsonValue else unwrap_annotation(annotation)
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Literal:
        return join_alternatives([f"`{json.dumps(value)}`" for value in arguments])
    if origin in (Union, UnionType):
        # TOML has no null: an optional key is omitted.
        members = [member for member in arguments if not (is_toml and member is NoneType)]
        return join_alternatives([describe(member, is_plural=is_plural) for member in members])
    if origin in (list, tuple, Sequence):
        length = f"{len(arguments)} " if origin is tuple and ... not in arguments else ""
        return f"list{suffix} of {length}{describe(arguments[0], is_plural=True)}"
    if origin is dict:
        container = ("table" if is_toml else "object") + suffix
        values = describe(arguments[1], is_plural=True)
        return container if values == "values" else f"{container} of {values}"
    if is_model(annotation):
        return links[annotation].replace("[table]", f"[table{suffix}]")
    return TYPE_NAMES.get(annotation, ("any value", "values"))[is_plural]


def iter_nested_models(annotation: object) -> Iterator[type[BaseModel]]:
    annotation = unwrap_annotation(annotation)
    if is_model(annotation):
        yield annotation
    elif getattr(annotation, "__module__", "").startswith(("builtins", "typing")):
        for argument in get_args(annotation):
            yield from iter_nested_models(argument)


@cache
def load_source() -> griffe.Module:
    return griffe.load("gazefold", search_paths=[SOURCE_DIRECTORY], docstring_parser="numpy")


def get_field_descriptions(model: type[BaseModel]) -> dict[str, str]:
    """Collect descriptions from the numpydoc sections and attribute docstrings of a class and its bases."""
    descriptions = {}
    for base in reversed(model.__mro__):
        if base.__module__.startswith("gazefold."):
            source = load_source()[
                f"{base.__module__.removeprefix('gazefold.')}.{base.__qualname__.partition('[')[0]}"
            ]
            for section in source.docstring.parse(warnings=False) if source.docstring else ():
                if section.kind.value in ("attributes", "parameters"):
                    descriptions |= {
                        name: item.description for item in section.value for name in item.name.split(", ")
                    }
            descriptions |= {name: m.docstring.value for name, m in source.attributes.items() if m.docstring}
    for name, field in model.model_fields.items():
        nested_summary = next(map(get_summary, iter_nested_models(field.annotation)), "")
        descriptions[name] = field.description or descriptions.get(name) or nested_summary
    return descriptions


def get_stored_fields(model: type[BaseModel]) -> dict[str, object]:
    model.model_rebuild()
    return {name: field for name, field in model.model_fields.items() if not field.exclude}


def get_summary(model: type[BaseModel]) -> str:
    return " ".join((model.__doc__ or "").partition("\n\n")[0].split())
