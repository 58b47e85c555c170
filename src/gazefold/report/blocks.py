"""Content that renders both as a section of the HTML report and as a Word document."""

from collections.abc import Sequence
from dataclasses import dataclass

from gazefold.report.section import Plot, Section


@dataclass(frozen=True)
class Heading:
    """A heading. `level` 1 is a main section."""

    text: str
    level: int = 1


@dataclass(frozen=True)
class Table:
    """A table of formatted cells. The first cell of each row is its heading."""

    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]


# Text is a paragraph.
type Block = str | Heading | Table | Plot


def build_block_section(blocks: Sequence[Block]) -> Section:
    """Present `blocks` in an HTML report."""
    context = {"blocks": [(type(block).__name__, block) for block in blocks]}
    return Section(__package__, "blocks.html", context)
