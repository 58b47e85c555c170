"""The table of contents of a rendered report."""

import re
from typing import NamedTuple

from markupsafe import Markup

# Users' text is escaped, so only a template can produce a match.
_HEADING_PATTERN = re.compile(r"<h2([^>]*)>(.*?)</h2>", re.DOTALL)
_ID_PATTERN = re.compile(r'\bid="([^"]+)"')


class Heading(NamedTuple):
    anchor: str
    title: str


def link_headings(html: str) -> tuple[Markup, list[Heading]]:
    """Give every `h2` of rendered HTML an `id`, and return the HTML and the headings."""
    headings: list[Heading] = []

    def link_heading(match: re.Match[str]) -> str:
        attributes, content = match.groups()
        existing_id = _ID_PATTERN.search(attributes)
        anchor = existing_id[1] if existing_id else f"section-{len(headings) + 1}"
        headings.append(Heading(anchor, Markup(content).striptags()))
        return match[0] if existing_id else f'<h2 id="{anchor}"{attributes}>{content}</h2>'

    return Markup(_HEADING_PATTERN.sub(link_heading, html)), headings
