"""Export plots as SVG and PNG."""

import io
from collections.abc import Callable
from pathlib import Path

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

from gazefold._utils.output import sanitize_file_name
from gazefold.viz.style import apply_style


@apply_style
def export_plot(
    draw: Callable[[], Figure], output_directory: Path | None, name: str, png_dpi: int = 200
) -> bytes:
    """Return the plot as SVG. If `output_directory` is given, also save it there as SVG and PNG."""
    figure, svg = draw(), io.BytesIO()
    svg_dpi, canvas = figure.dpi, FigureCanvasAgg(figure)
    figure.set_dpi(png_dpi)  # so that the PNG reuses the text sizes that the layout measures
    if layout_engine := figure.get_layout_engine():
        # With any engine, even "none", `savefig` would draw the figure twice for each format.
        layout_engine.execute(figure)
        figure.set_layout_engine(None)
    figure.savefig(svg, format="svg", dpi=svg_dpi, metadata={"Date": None, "Creator": None})
    if output_directory is not None:
        output_directory.mkdir(exist_ok=True)
        stem = sanitize_file_name(name)
        (output_directory / f"{stem}.svg").write_bytes(svg.getvalue())
        canvas.draw()
        pixels = Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")
        pixels.save(output_directory / f"{stem}.png", dpi=(png_dpi, png_dpi))
    return svg.getvalue()
