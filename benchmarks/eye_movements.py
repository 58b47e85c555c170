"""Saccade onsets against EyeLink's parser, and the detector on simulated oscillations and pursuit.

Needs the EyeLink exports in GAZEFOLD_DATA.
"""

import sys
from pathlib import Path

import eyelinkio
import numpy as np
from timing import DATA

from gazefold import convert
from gazefold.config.detection import DetectionConfig
from gazefold.preprocessing.fixations.detection import detect_events, detect_fixations

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from coded_fixations import compute_confusion_matrix, compute_kappa
from eyelink_saccades import count_matched_onsets, read_asc_saccades
from simulated_saccades import compute_pursuit_recall, simulate_pursuit, simulate_saccades

EXPORT_DIRECTORY = DATA / "exports" / "eyelink"
# The sampling rate in Hz and the noise in degrees. The seed differs from that used for tuning.
CONDITIONS, SEED = [(1000, 0.01), (500, 0.03), (250, 0.1), (60, 0.15)], 7


def read_edf_saccades(path):
    """Return the detected onsets and the tracker's, in ms from the first sample."""
    recording = convert(path)
    saccades = detect_events(recording.samples, trials=recording.trials).saccades
    # eyelinkio's clock counts samples, and so omits the pauses between recordings.
    rows = recording.samples["time_ms"].search_sorted(saccades["start_ms"]).to_numpy()
    edf = eyelinkio.read_edf(path)
    expected, blinks = edf["discrete"]["saccades"], edf["discrete"]["blinks"]["stime"][:, None]
    # The tracker encloses each blink in a saccade event.
    is_blink = ((blinks >= expected["stime"]) & (blinks <= expected["etime"])).any(axis=0)
    return 1000 * edf["times"][rows], 1000 * expected["stime"][~is_blink]


def main():
    counts = {
        name: count_matched_onsets(
            *(read_edf_saccades if name.endswith("edf") else read_asc_saccades)(EXPORT_DIRECTORY / name)
        )
        for name in ("binoRemote500.asc", "mono500.asc", "bino250.asc", "test_raw.edf")
    }
    for name, (matched, detected, expected) in (counts | {"all": np.sum([*counts.values()], axis=0)}).items():
        f1 = 2 * matched / (detected + expected)
        print(f"{name}: {matched} of {expected} matched, {detected} detected, F1 {f1:.3f}")

    for rate_hz, noise in CONDITIONS:
        samples, _ = simulate_saccades(rate_hz, noise, SEED, count=200)
        trial = samples.select("coded", time="time_ms")
        fixation_tables = (
            detect_fixations(samples, DetectionConfig(adaptive={"refine_boundaries": is_refined}))
            for is_refined in (True, False)
        )
        kappas = [
            compute_kappa(compute_confusion_matrix(trial, lambda _, table=table: table))
            for table in fixation_tables
        ]
        recalls = {
            velocity: round(
                float(compute_pursuit_recall(simulate_pursuit(rate_hz, noise, velocity, SEED, 50))), 2
            )
            for velocity in (2, 5, 10, 20)
        }
        print(
            f"simulated, {rate_hz} Hz, {noise}°: kappa {kappas[0]:.2f} ({kappas[1]:.2f} unrefined); "
            f"pursuit by °/s {recalls}"
        )


if __name__ == "__main__":
    main()
