"""Conversion of positions to pixels, with the origin at the top left and y pointing down."""

import polars as pl

from gazefold.config.sources import Screen

_X, _Y = pl.col("^(written_)?x_px$"), pl.col("^(written_)?y_px$")
_CENTERED_UNITS = ("height", "norm")


def convert_to_pixels(
    gaze: pl.DataFrame, unit: str, origin: str | None, screen: Screen
) -> tuple[pl.DataFrame, str, str | None]:
    """Return the converted positions, their unit, and a note if `screen` does not suffice for pixels.

    `origin` names sides, as in "bottom-left". An axis that it does not name starts at the center, and
    y points up unless it starts at the top.
    """
    if unit == "arbitrary":
        return gaze, unit, None
    if unit == "deg" and origin is None:  # visual angles start at the center, with y down
        gaze, origin = gaze.with_columns(-_Y), "center"
    origin = origin or ("center" if unit in _CENTERED_UNITS else "top-left")
    scales, size_px = _get_pixels_per_unit(unit, screen), screen.size_px
    if scales and size_px:
        return _move_origin(gaze, origin, scales, size_px), "px", None
    if unit == "normalized":
        note = "Positions run from 0 to 1. To have pixels, give the screen's size."
        return _move_origin(gaze, origin, (1, 1), (1, 1)), unit, note
    if unit == "deg":
        return _move_origin(gaze, origin, (1, 1), (0, 0)), unit, None
    if unit == "px" and origin == "top-left":
        return gaze, unit, None
    note = (
        f"Positions are as written, in {unit} from the {origin} of the screen. To have pixels from the top "
        f"left, give [screen] size_px{' and size_cm' if unit == 'cm' else ''}."
    )
    return gaze, "arbitrary", note


def _get_pixels_per_unit(unit: str, screen: Screen) -> tuple[float, float] | None:
    width, height = screen.size_px or (1, 1)
    if unit == "deg":
        return (screen.px_per_deg, screen.px_per_deg) if screen.px_per_deg else None
    if unit == "cm":
        return screen.size_cm and (width / screen.size_cm[0], height / screen.size_cm[1])
    return {"normalized": (width, height), "height": (height, height), "norm": (width / 2, height / 2)}.get(
        unit, (1, 1)
    )


def _move_origin(
    gaze: pl.DataFrame, origin: str, scales: tuple[float, float], size: tuple[float, float]
) -> pl.DataFrame:
    if origin == "top-left" and scales == (1, 1):
        return gaze
    x, y = _X * scales[0], _Y * scales[1]
    return gaze.with_columns(
        x if "left" in origin else -x + size[0] if "right" in origin else x + size[0] / 2,
        y if "top" in origin else -y + (size[1] if "bottom" in origin else size[1] / 2),
    )
