"""A simulated study with stimulus files: face pictures, a video and a calibration target."""

from pathlib import Path

import numpy as np
import polars as pl

from gazefold.simulation.cohort import Simulation, simulate_gaze, simulate_participants
from gazefold.simulation.stimuli import draw_disk_stimulus, draw_face_stimulus, write_video
from gazefold.simulation.study import format_study_file
from gazefold.simulation.writers.common import HEIGHT, WIDTH
from gazefold.simulation.writers.tobii import write_pro_lab

TARGET_NAME, VIDEO_NAME = "target.png", "ball.avi"
VIDEO_RATE_HZ = 25
# The ball moves from the first position to the second, in px, at a constant speed.
BALL_PATH_PX = np.array([(240, 300), (1040, 700)])
_TARGET_PX = (WIDTH / 2, HEIGHT / 2)
_TARGET_MS = 1500.0
_ORIENTING_MS = 250.0
_OFFSET_SD_PX = 18.0

DEMO_SIMULATION = Simulation(cases=16, controls=16, lost=(0.1, 0.2), stimuli=4)
DEMO_STUDY_FILE = (
    format_study_file("Simulated study")
    + """
[stimuli]
pictures = "stimuli/*"
placement = "fit"
exclude = ["target.png"]

[calibration]
targets = [{ stimulus = "target.png" }]

[[aois]]
regions = [
    { aoi = "eyes", stimulus = "face*", points = [[480, 250], [800, 390]] },
    { aoi = "mouth", stimulus = "face*", points = [[530, 470], [750, 590]] },
    { aoi = "toy", stimulus = "face*", shape = "ellipse", points = [[910, 530], [1250, 870]] },
]

[[analyses]]
name = "eyes"
measure = "aoi_share"
aoi = "eyes"
compare = ["group"]
where = { stimulus = "face*" }
"""
)


def write_illustrated_study(directory: Path, simulation: Simulation) -> dict[str, np.ndarray]:
    """Write exports, a participant sheet and stimuli, but no study file.

    Returns each participant's simulated calibration offset, as x and y in px.
    """
    for name in ("exports", "stimuli"):
        (directory / name).mkdir(parents=True)
    simulate_participants(simulation).write_csv(directory / "participants.csv")
    _write_stimuli(directory / "stimuli", simulation)
    rng, offsets = np.random.default_rng([simulation.seed, 0, 1]), {}
    for samples in simulate_gaze(simulation):
        offset = offsets[samples["participant"][0]] = rng.normal(0, _OFFSET_SD_PX, 2)
        for name, duration_ms in ((VIDEO_NAME, simulation.trial_ms), (TARGET_NAME, _TARGET_MS)):
            time_ms = np.arange(0, duration_ms, 1000 / simulation.rate_hz)
            if name == VIDEO_NAME:
                # The gaze follows the ball in catch-up saccades.
                step_ms = rng.uniform(250, 450)
                gaze = _compute_ball_positions((time_ms // step_ms + 0.5) * step_ms / duration_ms)
            else:
                gaze = np.where(time_ms[:, None] < _ORIENTING_MS, BALL_PATH_PX[1], _TARGET_PX)
            samples = _append_trial(
                samples, name, time_ms, gaze + rng.normal(0, simulation.noise_px, gaze.shape)
            )
        shifted = samples.with_columns(
            pl.col("x_px") + offset[0], pl.col("y_px") + offset[1], aoi=pl.lit(None, pl.String)
        )
        write_pro_lab(shifted, directory / "exports")
    return offsets


def _compute_ball_positions(progress: np.ndarray) -> np.ndarray:
    return BALL_PATH_PX[0] + progress[:, None] * (BALL_PATH_PX[1] - BALL_PATH_PX[0])


def _append_trial(
    samples: pl.DataFrame, stimulus: str, time_ms: np.ndarray, gaze: np.ndarray
) -> pl.DataFrame:
    trial = pl.DataFrame(
        {
            "participant": samples["participant"][-1],
            "trial": samples["trial"][-1] + 1,
            "stimulus": stimulus,
            "time_ms": time_ms + samples["time_ms"][-1] + 500,
            "x_px": gaze[:, 0],
            "y_px": gaze[:, 1],
            "pupil_mm": samples["pupil_mm"].mean(),
            "event": "fixation",
        }
    )
    return pl.concat([samples, trial.cast({"trial": pl.Int32})], how="diagonal_relaxed")


def _write_stimuli(directory: Path, simulation: Simulation) -> None:
    for index in range(simulation.stimuli):
        draw_face_stimulus(index).save(directory / simulation.format_stimulus_name(index), quality=90)
    draw_disk_stimulus(_TARGET_PX, 16).save(directory / TARGET_NAME)
    progress = np.linspace(0, 1, round(simulation.trial_ms / 1000 * VIDEO_RATE_HZ), endpoint=False)
    frames = (draw_disk_stimulus(tuple(center), 70) for center in _compute_ball_positions(progress))
    write_video(directory / VIDEO_NAME, frames, (WIDTH // 2, HEIGHT // 2), VIDEO_RATE_HZ)
