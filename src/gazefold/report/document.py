"""A report: sections assembled into one self-contained HTML page."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from gazefold.report.contents import link_headings
from gazefold.report.glossary import collect_terms
from gazefold.report.rendering import get_environment
from gazefold.report.section import Section, render_sections


@dataclass(frozen=True)
class Report:
    """An HTML page with embedded plots and styles, which makes no network request.

    A long page gets a table of contents, and the features that a page names are defined at its end.

    Parameters
    ----------
    title : str
        Page title and top-level heading.
    sections : sequence of Section
        Content, in display order.
    kind : str, default "gazefold report"
        Text above the heading.
    """

    title: str
    sections: Sequence[Section]
    kind: str = "gazefold report"

    def render_html(self, figures_directory: Path | None = None) -> str:
        """Render the page. If `figures_directory` is given, also save each plot there as SVG and PNG."""
        html = render_sections(self.sections, figures_directory)
        if terms := collect_terms(html):
            html += Section(__package__, "definitions.html", {"terms": terms}).render_html()
        content, headings = link_headings(html)
        template = get_environment().get_template("report.html")
        return template.render(report=self, content=content, headings=headings)

    def write_html(self, output_directory: str | Path, file_name: str = "report.html") -> Path:
        """Write the page and `figures/` into `output_directory`, and return the path of the page."""
        path = Path(output_directory) / file_name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(self.render_html(path.parent / "figures"), encoding="utf-8")
        return path
