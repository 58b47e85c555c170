"""Masking of lost gaze and merging of the eyes. Monocular roles have the prefix `left_` or `right_`."""

from collections.abc import Collection, Iterable

import polars as pl

EYE_PREFIXES = ("", "left_", "right_")
EVENT_TYPES = ("fixation", "saccade", "blink")
_SIZE_ROLES = ("pupil_x", "pupil_y", "dispersion_x", "dispersion_y")


def strip_eye_prefix(role: str) -> str:
    return role.removeprefix("left_").removeprefix("right_")


def find_gaze_eyes(roles: Collection[str]) -> list[str]:
    return [eye for eye in EYE_PREFIXES if f"{eye}x" in roles and f"{eye}y" in roles]


def merge_eyes(
    rows: pl.DataFrame, passthrough_columns: Iterable[str], pupil_column: str, as_written: bool = False
) -> pl.DataFrame:
    """Return `passthrough_columns` and the mean of the tracked eyes, with pupil size in `pupil_column`.

    `rows` has a Boolean `tracked` role for each eye with a position.
    """
    roles = set(rows.columns)
    tracked = {eye: pl.col(f"{eye}tracked") for eye in find_gaze_eyes(roles)}
    is_any_tracked = pl.any_horizontal(tracked.values())

    def mask_lost_eyes(role: str) -> dict[str, pl.Expr]:
        columns = {eye: pl.col(eye + role) for eye in EYE_PREFIXES if eye + role in roles}
        if role.startswith("pupil"):
            columns = {eye: pl.when(column > 0).then(column) for eye, column in columns.items()}
        return {
            eye: pl.when(tracked.get(eye, is_any_tracked)).then(column) for eye, column in columns.items()
        }

    def average_eyes(role: str) -> pl.Expr:
        # The vendor's average may include a lost eye, so it is used only without monocular values.
        monocular = mask_lost_eyes(role)
        binocular = [monocular.pop("")] if "" in monocular else []
        return pl.coalesce(*([pl.mean_horizontal(monocular.values())] if monocular else []), *binocular)

    base_roles = set(map(strip_eye_prefix, roles))
    merged = {"x_px": average_eyes("x"), "y_px": average_eyes("y")}
    if "pupil" in base_roles:
        merged[pupil_column] = average_eyes("pupil")
    merged |= {f"{role}_px": average_eyes(role) for role in _SIZE_ROLES if role in base_roles}
    if "event" in base_roles:
        unmasked_events = [pl.col(eye + "event") for eye in reversed(EYE_PREFIXES) if eye + "event" in roles]
        merged["event"] = pl.coalesce(*reversed(mask_lost_eyes("event").values()), *unmasked_events).cast(
            pl.String
        )
    if "event_index" in base_roles:
        merged["event_index"] = pl.coalesce(reversed(mask_lost_eyes("event_index").values()))
    if "aoi" in base_roles:
        merged["aoi"] = pl.coalesce(reversed(mask_lost_eyes("aoi").values()))
    if as_written:
        merged |= _merge_unmasked(roles)
    return rows.select(*(name for name in passthrough_columns if name in roles), **merged)


def _merge_unmasked(roles: set[str]) -> dict[str, pl.Expr]:
    """Average the eyes without masking lost gaze, as in the pseudo-zones paper."""
    x, y, pupils, events = (
        [pl.col(eye + role) for eye in EYE_PREFIXES if eye + role in roles]
        for role in ("x", "y", "pupil", "event")
    )
    merged = {"written_x_px": pl.mean_horizontal(x), "written_y_px": pl.mean_horizontal(y)}
    if pupils:
        merged["written_pupil"] = pl.mean_horizontal(pl.when(pupil > 0).then(pupil) for pupil in pupils)
    if events:
        merged["written_fixation"] = pl.any_horizontal(event.eq_missing("fixation") for event in events)
    return merged
