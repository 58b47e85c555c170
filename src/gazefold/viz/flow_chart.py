"""A participant flow chart."""

import textwrap
from collections.abc import Sequence
from typing import Any

from matplotlib.figure import Figure
from matplotlib.patches import FancyArrow, Rectangle

from gazefold.viz.style import apply_style

# In inches. The layout is computed directly, which is several times faster than a layout engine.
_BOX_WIDTH, _LINE_HEIGHT, _PADDING, _GAP, _MARGIN = 3.2, 0.17, 0.08, 0.25, 0.05
_LINE_LENGTH = 44


@apply_style
def plot_flow_chart(steps: Sequence[Sequence[str]], exclusions: Sequence[str]) -> Figure:
    """Draw a column of boxes, with a side box after the first. The first line of each box is its heading."""
    first_step, *other_steps = steps
    boxes = [
        [part for line in box for part in textwrap.wrap(line, _LINE_LENGTH, subsequent_indent="    ")]
        for box in (first_step, exclusions, *other_steps)
    ]
    heights = [len(lines) * _LINE_HEIGHT + 2 * _PADDING for lines in boxes]
    center, side_left = _MARGIN + _BOX_WIDTH / 2, _MARGIN + _BOX_WIDTH * 0.7
    top = sum(heights) + _GAP * (len(boxes) - 1) + _MARGIN
    figure = Figure((side_left + _BOX_WIDTH + _MARGIN, top + _MARGIN))
    style: dict[str, Any] = {"transform": figure.dpi_scale_trans, "color": "black"}

    def draw_arrow(x: float, y: float, dx: float, dy: float) -> None:
        figure.add_artist(FancyArrow(x, y, dx, dy, head_width=0.06, length_includes_head=True, **style))

    previous_bottom = None
    for index, (lines, height) in enumerate(zip(boxes, heights, strict=True)):
        left = side_left if index == 1 else _MARGIN
        figure.add_artist(Rectangle((left, top - height), _BOX_WIDTH, height, fill=False, **style))
        for number, line in enumerate(lines):
            y = top - _PADDING - (number + 0.75) * _LINE_HEIGHT
            figure.text(left + _PADDING, y, line, weight="normal" if number else "bold", size=8.5, **style)
        if index == 1:
            draw_arrow(center, top - height / 2, side_left - center, 0)
        else:
            if previous_bottom is not None:
                draw_arrow(center, previous_bottom, 0, top - previous_bottom)
            previous_bottom = top - height
        top -= height + _GAP
    return figure
