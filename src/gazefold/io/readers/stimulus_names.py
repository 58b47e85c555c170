"""Inference of the stimulus from trial variables or messages, for exports without a stimulus column."""

import re
from collections.abc import Iterable

import polars as pl

MEDIA_SUFFIX = r"\.(?:png|jpe?g|bmp|gif|tiff?|avi|xvd|mp4|mov|wmv|mpe?g|mkv|webm)"
_MEDIA_FILE = re.compile(f".+{MEDIA_SUFFIX}", re.IGNORECASE)
_CONVENTIONAL_NAMES = (
    "stimulus",
    "stim",
    "stimulus_name",
    "image",
    "image_name",
    "picture",
    "video",
    "movie",
)


def find_stimulus_variables(values: Iterable[tuple[str, str]]) -> list[str]:
    """Select from (name, value) pairs: `stimulus`, else media file variables, else a conventional name."""
    pairs = list(values)
    names_by_key = {name.casefold(): name for name, _ in pairs}
    media_variables = list(
        dict.fromkeys(name for name, value in pairs if _MEDIA_FILE.fullmatch(value.strip()))
    )
    conventional = [names_by_key[name] for name in _CONVENTIONAL_NAMES if name in names_by_key][:1]
    return conventional if "stimulus" in names_by_key or not media_variables else media_variables


def assign_stimuli_from_messages(messages: pl.DataFrame, rows: pl.DataFrame) -> pl.DataFrame:
    """If no row has a stimulus, assign each the media file named by the latest preceding message."""
    media_messages = messages.filter(pl.col("text").str.contains(f"(?i)^{_MEDIA_FILE.pattern}$")).sort(
        "time_ms"
    )
    if media_messages.is_empty() or ("stimulus" in rows and rows["stimulus"].count()):
        return rows
    message_indices = media_messages["time_ms"].search_sorted(rows["time"], side="right")
    return rows.with_columns(stimulus=pl.Series([None, *media_messages["text"]])[message_indices])
