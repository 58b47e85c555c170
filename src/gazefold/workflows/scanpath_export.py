"""Export of rendered scanpath images, for `convert --images`."""

from pathlib import Path

import polars as pl

from gazefold._utils.output import write_csv
from gazefold._utils.progress import track_progress
from gazefold.core.cohort import Recordings
from gazefold.exceptions import InputError
from gazefold.features.scanpath_images import render_scanpaths
from gazefold.persistence.sections import build_page_names

_METADATA_COLUMNS = ("participant", "visit", "trial", "stimulus", "part", "source")


def write_scanpaths(recordings: Recordings, output_directory: Path) -> None:
    """Write one subdirectory of PNG files per participant, and their metadata to `images.csv`."""
    participants = recordings.split_by_participant()
    page_names, rows = build_page_names(participants), []
    for participant_id, participant_recordings in track_progress(
        participants.items(), "Drawing scanpaths", len(participants)
    ):
        tables = participant_recordings.get_tables()
        if (source := next((name for name in ("samples", "fixations") if name in tables), None)) is None:
            continue
        for number, scanpath in enumerate(render_scanpaths(participant_recordings, source), 1):
            path = Path(Path(page_names[participant_id]).stem, f"{number:04}.png")
            (output_directory / path.parent).mkdir(exist_ok=True)
            scanpath.save(output_directory / path)
            rows.append(
                {"file": path.as_posix()} | {name: getattr(scanpath, name) for name in _METADATA_COLUMNS}
            )
    if not rows:
        raise InputError(
            "There is nothing to draw: no participant has two consecutive valid samples or fixations."
        )
    write_csv(pl.DataFrame(rows, infer_schema_length=None), output_directory / "images.csv")
