"""Definitions of features and measures, shown on hover and listed at the end of a report."""

import re
import tomllib
from fnmatch import fnmatchcase
from functools import cache
from importlib.resources import files

from markupsafe import Markup, escape

from gazefold._utils.formatting import format_feature_name, format_window_feature

_QUALIFIER_PATTERN = re.compile(r"(, | @ ).*", re.DOTALL)
_UNIT_PATTERN = re.compile(r"_(ms|px|deg|mm|hz|bits|au)$")
_TERM_HTML = Markup('<span class="term" title="{}">{}</span>')
_TERM_PATTERN = re.compile(r'<span class="term" title="([^"]*)">([^<]*)</span>')


@cache
def load_glossary() -> dict[str, dict[str, str]]:
    """Return the definitions by topic and name pattern."""
    return tomllib.loads((files(__package__) / "glossary.toml").read_text(encoding="utf-8"))


@cache
def get_definition(name: str) -> str | None:
    """Return the definition of a feature, measure, metric or baseline, or None if the name is unknown."""
    definitions = {key: text for topic in load_glossary().values() for key, text in topic.items()}
    key = _UNIT_PATTERN.sub("", _QUALIFIER_PATTERN.sub("", name))
    matches = (text for pattern, text in definitions.items() if fnmatchcase(key, pattern))
    return definitions.get(key) or next(matches, None)


def render_term(title: str, name: str) -> Markup:
    """Return `title`, with the definition of `name` as its tooltip if there is one."""
    return _TERM_HTML.format(definition, title) if (definition := get_definition(name)) else escape(title)


def render_feature(name: str) -> Markup:
    return render_term(format_feature_name(name), name)


def render_window_feature(name: str, position_unit: str) -> Markup:
    return render_term(format_window_feature(name, position_unit), name)


def collect_terms(html: str) -> list[tuple[Markup, Markup]]:
    """Return the sorted titles and definitions of the terms in rendered HTML, once for each definition."""
    titles = dict(reversed(_TERM_PATTERN.findall(html)))
    # Both parts were escaped by `render_term`.
    return sorted((Markup(_QUALIFIER_PATTERN.sub("", title)), Markup(text)) for text, title in titles.items())
