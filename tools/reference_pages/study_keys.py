"""The page of the study file's keys."""

import json
from collections.abc import Iterator
from typing import get_args, get_origin

from pydantic import BaseModel
from pydantic.fields import FieldInfo
from pydantic_core import to_jsonable_python

import gazefold
from gazefold.methods.registry import create_method, list_method_names
from reference_pages.markdown import format_anchor, format_table, join_alternatives
from reference_pages.models import (
    describe_type,
    get_field_descriptions,
    get_stored_fields,
    is_model,
    iter_nested_models,
    unwrap_annotation,
)

# The page that explains each table of the study file.
GUIDES = {
    "participants": "study-file.md#participants",
    "participants.sheets": "study-file.md#several-sheets-and-sites",
    "screen": "study-file.md#screen",
    "gaze": "study-file.md#data-sources",
    "faces": "methods/asd-uanet.md#faces",
    "measures": "study-file.md#measures",
    "stimuli": "study-file.md#stimuli",
    "trials": "study-file.md#trials",
    "calibration": "calibration.md",
    "exclude": "study-file.md#exclude",
    "detection": "fixations.md",
    "aois": "aois.md",
    "analyses": "analyses.md",
    "audit": "audit.md",
    "evaluation": "evaluation.md",
}


def iter_config_sections(model: type[BaseModel], heading: str, key: str, headings: dict) -> Iterator[str]:
    yield f"## {heading}"
    if model in headings:
        yield f"The keys are those of [{headings[model]}]({format_anchor(headings[model])})."
        return
    headings[model] = heading
    if key in GUIDES:
        yield f"See [the explanation and examples](../{GUIDES[key]})."
    descriptions, rows, nested_sections = get_field_descriptions(model), [], []
    for name, field in get_stored_fields(model).items():
        nested_key, links = f"{key}.{field.alias or name}".removeprefix("."), {}
        for nested_model in iter_nested_models(field.annotation):
            is_array = get_origin(unwrap_annotation(field.annotation)) is list
            nested_heading = f"`[[{nested_key}]]`" if is_array else f"`[{nested_key}]`"
            links[nested_model] = f"[table]({format_anchor(nested_heading)})"
            nested_sections.append((nested_model, nested_heading, nested_key))
        type_text = describe_type(field.annotation, links, is_toml=True)
        meaning = descriptions[name] + describe_allowed_keys(field.annotation)
        rows.append([f"`{field.alias or name}`", type_text, format_default(field), meaning])
    yield format_table(["Key", "Type", "Default", "Meaning"], rows)
    for section in nested_sections:
        yield from iter_config_sections(*section, headings)


def describe_allowed_keys(annotation: object) -> str:
    if get_origin(annotation) is dict and (keys := get_args(get_args(annotation)[0])):
        return f" A key is {join_alternatives([f'`{key}`' for key in keys])}."
    return ""


def format_default(field: FieldInfo) -> str:
    if field.is_required():
        return "required"
    if field.default_factory or is_model(type(field.default)):
        return ""
    default = to_jsonable_python(field.default)
    return "" if default in (None, "", [], {}) else f"`{json.dumps(default)}`"


def iter_study_keys() -> Iterator[str]:
    yield "# Study file keys"
    yield (
        "This page lists every key. [The study file](../study-file.md) explains them with examples. A key is "
        "optional unless it is marked as required. A list of strings may be written as a single string, and "
        "a Boolean is `true` or `false`."
    )
    headings = {}
    yield from iter_config_sections(gazefold.Study, "The top level", "", headings)
    for name in list_method_names():
        if (settings := create_method(name).Settings).model_fields:
            yield from iter_config_sections(settings, f"`[methods.{name}]`", f"methods.{name}", headings)
