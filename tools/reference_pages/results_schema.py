"""The page that describes `results.json`."""

from collections.abc import Iterator
from typing import get_type_hints

from pydantic import BaseModel

import gazefold
from gazefold.analyses.registry import load_analyses
from gazefold.methods.registry import create_method, list_method_names
from gazefold.persistence.prediction_record import PredictionResult
from gazefold.workflows.analyze import AnalyzeResult
from gazefold.workflows.zones import ZoneRunResult
from reference_pages.markdown import format_anchor, format_table
from reference_pages.models import (
    describe_type,
    get_field_descriptions,
    get_stored_fields,
    get_summary,
    iter_nested_models,
)


def find_optional_parts() -> dict[str, object]:
    """Return the type of each analysis's result and each method's details, by key."""
    parts = {
        f"analyses.{analysis.name}": get_type_hints(analysis.compute)["return"]
        for analysis in load_analyses()
    }
    for method in map(create_method, list_method_names()):
        if method.section:
            parts[f"methods.{method.name}.details"] = get_type_hints(method.summarize)["return"]
    return parts


def format_heading(model: type[BaseModel], models: list[type[BaseModel]]) -> str:
    """Return the name of `model`, followed by its package if another of `models` has the same name."""
    if sum(other.__name__ == model.__name__ for other in models) == 1:
        return model.__name__
    return f"{model.__name__} ({model.__module__.removeprefix('gazefold.').rpartition('.')[0]})"


def iter_results_schema() -> Iterator[str]:
    yield "# The results file"
    yield (
        "The `results.json` of `gazefold run` is one [RunResult](#runresult), as is that of an external "
        "validation. `gazefold analyze` writes an [AnalyzeResult](#analyzeresult), and `gazefold predict` "
        "a [PredictionResult](#predictionresult). `gazefold zones` writes a [ZoneRunResult](#zonerunresult). "
        "An undefined statistic is `null`, and a key that does not apply may be absent. A release may add "
        "keys without changing `format`."
    )
    optional_parts = find_optional_parts()
    models = [gazefold.RunResult, AnalyzeResult, PredictionResult, ZoneRunResult]
    models += dict.fromkeys(model for part in optional_parts.values() for model in iter_nested_models(part))
    for model in models:
        for field in get_stored_fields(model).values():
            models += [nested for nested in iter_nested_models(field.annotation) if nested not in models]
    headings = {model: format_heading(model, models) for model in models}
    links = {model: f"[{model.__name__}]({format_anchor(heading)})" for model, heading in headings.items()}
    yield "The following parts of a run depend on its data and methods."
    rows = [[f"`{key}`", describe_type(part, links, is_toml=False)] for key, part in optional_parts.items()]
    yield format_table(["Key", "Type"], rows)
    for model, heading in headings.items():
        descriptions = get_field_descriptions(model)
        rows = [
            [
                f"`{field.serialization_alias or name}`",
                describe_type(field.annotation, links, is_toml=False),
                descriptions[name],
            ]
            for name, field in get_stored_fields(model).items()
        ]
        yield from filter(None, [f"## {heading}", get_summary(model)])
        yield format_table(["Key", "Type", "Meaning"], rows)
