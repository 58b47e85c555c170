"""Output of a simulated study: exports, participant sheet and study file."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import polars as pl

from gazefold._utils.progress import track_progress
from gazefold.exceptions import InputError, format_quoted_list
from gazefold.simulation.cohort import SCREEN, Simulation, simulate_gaze, simulate_participants
from gazefold.simulation.writers import (
    bids,
    eyelink,
    gazepoint,
    imotions,
    pupil_labs,
    shared_tables,
    smi,
    tobii,
    tobii_scripts,
    webcam,
)

# Each function writes one participant's samples to a directory.
WRITERS: dict[str, Callable[[pl.DataFrame, Path], None]] = {
    "smi-begaze": smi.write_begaze_raw,
    "smi-event-statistics": smi.write_begaze_events,
    "smi-iview": smi.write_iview_samples,
    "smi-iview-events": smi.write_iview_events,
    "tobii-pro-lab": tobii.write_pro_lab,
    "tobii-studio": tobii.write_studio,
    "tobii-studio-2": tobii.write_old_studio,
    "eyelink-asc": eyelink.write_asc,
    "eyelink-sample-report": eyelink.write_sample_report,
    "eyelink-fixation-report": eyelink.write_fixation_report,
    "gazepoint": gazepoint.write_gaze_and_fixations,
    "gazepoint-fixations": gazepoint.write_fixations,
    "bids": bids.write_bids,
    "eprime": tobii_scripts.write_eprime,
    "tobii-sdk": tobii_scripts.write_sdk_table,
    "pygaze": tobii_scripts.write_pygaze,
    "imotions": imotions.write_sensor_data,
    "pupil-neon": pupil_labs.write_neon,
    "pupil-core": pupil_labs.write_core,
    "jspsych": webcam.write_jspsych,
    "gorilla": webcam.write_gorilla,
    "peekbank": shared_tables.write_peekbank,
    "aoi-table": shared_tables.write_aoi_table,
}
_FILE_PATTERNS = {
    "gazepoint": "exports/*_all_gaze.csv",
    "bids": "exports/sub-{participant}/beh/*_physio.tsv.gz",
    **dict.fromkeys(
        ("pupil-neon", "pupil-core", "gorilla", "peekbank"), "exports/{participant}/{stimulus}.csv"
    ),
}

_STUDY_FILE = """\
name = "{name}"

[participants]
file = "participants.csv"
id = "id"
label = "group"
positive = "ASD"
age = "age"
sex = "sex"

[screen]
size_px = {screen[size_px]}
size_cm = {screen[size_cm]}
distance_cm = {screen[distance_cm]}

[[gaze]]
files = "{files}"
"""


def format_study_file(name: str, file_pattern: str = "exports/*") -> str:
    return _STUDY_FILE.format(name=name, screen=SCREEN.model_dump(mode="json"), files=file_pattern)


def simulate_study(
    folder: str | Path, simulation: Simulation | None = None, vendor: str = "smi-begaze"
) -> Path:
    """Write a simulated study in a vendor's export format.

    Parameters
    ----------
    folder : str or Path
        Output directory. It must be new or empty.
    simulation : Simulation, optional
        Simulation parameters. The default is `Simulation()`.
    vendor : str, default "smi-begaze"
        Export format: a key of `WRITERS`, such as "tobii-pro-lab", "eyelink-asc" or "bids".

    Returns
    -------
    Path
        The study's `study.toml`.
    """
    output_directory, simulation = Path(folder), simulation or Simulation()
    if vendor not in WRITERS:
        raise InputError(f'vendor is "{vendor}"; expected {format_quoted_list(WRITERS, len(WRITERS))}.')
    if not 1 <= simulation.paradigms <= simulation.stimuli:
        raise InputError(
            f"paradigms is {simulation.paradigms}; expected 1 to {simulation.stimuli}, the stimulus count."
        )
    if output_directory.exists() and any(output_directory.iterdir()):
        raise InputError(f"{output_directory} is not empty; expected a new or empty directory.")
    (output_directory / "exports").mkdir(parents=True)
    sheet = simulate_participants(simulation)
    # Writing overlaps the simulation of the next participant.
    with ThreadPoolExecutor(1) as writer:
        pending_write = writer.submit(sheet.write_csv, output_directory / "participants.csv")
        for samples in track_progress(simulate_gaze(simulation), "Simulating", sheet.height):
            pending_write.result()
            pending_write = writer.submit(WRITERS[vendor], samples, output_directory / "exports")
        pending_write.result()
    text = format_study_file(
        f"Simulated study (effect size {simulation.effect:g}, "
        f"so the best possible ROC-AUC is about {simulation.best_auc:.2f})",
        _FILE_PATTERNS.get(vendor, "exports/*"),
    )
    if simulation.paradigms > 1:
        names = (f"paradigm {number}" for number in range(1, simulation.paradigms + 1))
        text += "\n[stimuli.paradigms]\n" + "".join(f'"{name}" = "{name} *"\n' for name in names)
    (output_directory / "study.toml").write_text(text, encoding="utf-8")
    return output_directory / "study.toml"
