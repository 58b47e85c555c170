"""Parts of a report: sections, and the plots in them. Both render themselves inside a template."""

import base64
import re
from collections.abc import Callable, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from markupsafe import Markup
lazy from matplotlib.figure import Figure

from gazefold._utils.workers import map_tasks
from gazefold.report.rendering import get_environment
lazy from gazefold.viz.export import export_plot

# A dataclass evaluates its annotations, which would import Matplotlib; an alias is evaluated lazily.
type _DrawFunction = Callable[[], Figure]

_FIGURE_HTML = Markup(
    '<figure><img alt="{0}" src="data:image/svg+xml;base64,{1}"><figcaption>{0}</figcaption></figure>'
)
# Users' text is escaped, so only a `Plot` can produce a placeholder.
_PLACEHOLDER, _PLACEHOLDER_PATTERN = Markup("<!--plot {}-->"), re.compile(r"<!--plot (\d+)-->")
_deferred_plots: ContextVar[list[Plot] | None] = ContextVar("deferred_plots", default=None)


@dataclass(frozen=True)
class Plot:
    """A captioned plot, drawn when its section is rendered.

    Parameters
    ----------
    name : str
        Stem of the SVG and PNG files under `figures/`. It must be unique within a report.
    caption : str
        Caption and alternative text.
    draw : callable
        Takes no arguments and returns a Matplotlib figure.
    png_dpi : int, default 200
        Resolution of the PNG file.
    """

    name: str
    caption: str
    draw: _DrawFunction
    png_dpi: int = 200

    def __html__(self) -> Markup:
        if (plots := _deferred_plots.get()) is None:
            return _render_plot(self)
        plots.append(self)
        return _PLACEHOLDER.format(len(plots) - 1)


@dataclass(frozen=True)
class Section:
    """A part of a report, rendered from a Jinja template.

    Parameters
    ----------
    package : str
        The package whose `templates` directory holds the template.
    template : str
        File name of the template.
    context : mapping, default empty
        Template variables. `{{ name }}` renders a `Plot` or a nested `Section`, and escapes text.
    """

    package: str
    template: str
    context: Mapping[str, object] = field(default_factory=dict)

    def render_html(self) -> Markup:
        """Render the section as an HTML fragment."""
        return Markup(get_environment(self.package).get_template(self.template).render(self.context))

    __html__ = _repr_html_ = render_html


def render_sections(sections: Sequence[Section], figures_directory: Path | None) -> Markup:
    """Render `sections`, and draw their plots in parallel. With `figures_directory`, save them there too."""
    plots: list[Plot] = []
    with _deferred_plots.set(plots):
        html = Markup("\n").join(sections)
    figures = list(map_tasks(partial(_render_plot, figures_directory=figures_directory), plots))
    return Markup(_PLACEHOLDER_PATTERN.sub(lambda match: figures[int(match[1])], str(html)))


def _render_plot(plot: Plot, figures_directory: Path | None = None) -> Markup:
    svg = export_plot(plot.draw, figures_directory, plot.name, plot.png_dpi)
    return _FIGURE_HTML.format(plot.caption, base64.b64encode(svg).decode())
