"""Render the app's templates. Everything is escaped unless it is marked as safe."""

from functools import cache
from typing import Any

import jinja2

from gazefold.report.rendering import get_environment
from gazefold.review_app.history import list_judgements
from gazefold.review_app.records import CHOICE_LABELS, DECISIONS, IMPRESSIONS
from gazefold.review_app.tables import Role
from gazefold.review_app.web import form_versions
from gazefold.review_app.web.labels import STATUS_LABELS, format_minutes, format_timestamp


@cache
def _get_environment() -> jinja2.Environment:
    environment = get_environment("gazefold.review_app")
    environment.auto_reload = False
    environment.filters.update(minutes=format_minutes, timestamp=format_timestamp)
    environment.globals.update(
        ROLES=list(Role),
        STATUS_LABELS=STATUS_LABELS,
        IMPRESSIONS=IMPRESSIONS,
        DECISIONS=DECISIONS,
        CHOICE_LABELS=CHOICE_LABELS,
        facts=form_versions,
        list_judgements=list_judgements,
    )
    return environment


def compile_templates() -> None:
    environment = _get_environment()
    for name in environment.list_templates(["html"]):
        environment.get_template(name)


def render_template(template: str, **values: Any) -> str:
    return _get_environment().get_template(template).render(values)
