"""How often a saved model's input ranges refuse a genuine participant, and how often foreign input.

Ranges are estimated on a random half of a cohort and applied to the other half, 20 times. Foreign gaze is the
same fixations at another resolution. Foreign images are the photographs of `osie-retest` and two pages of
text. Needs the public studies in GAZEFOLD_DATA.
"""

import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
from PIL import Image, ImageDraw
from timing import DATA

import gazefold
from gazefold.config.study import read_study
from gazefold.core.cohort import Recordings
from gazefold.persistence.descriptors import iter_observations
from gazefold.persistence.input_ranges import check_input_ranges, estimate_input_ranges
from gazefold.preprocessing.cohort import load_cohort

SPLIT_COUNT = 20


def observe_scaled_gaze(recordings, scale):
    fixations = recordings.fixations.with_columns(pl.col("x_px", "y_px") * scale)
    return list(iter_observations(replace(recordings, fixations=fixations)))


def observe_foreign_images(directory):
    images = [Image.open(path).resize((640, 480)) for path in sorted((DATA / "osie-retest").rglob("*.jpg"))]
    for background, color in (("white", "black"), ("black", "white")):
        images.append(Image.new("RGB", (640, 480), background))
        ImageDraw.Draw(images[-1]).multiline_text(
            (20, 20), ("I consent to take part. " * 5 + "\n") * 25, color
        )
    for image in images:
        image.save(path := directory / "image.png")
        yield list(iter_observations(Recordings(images=pl.DataFrame({"file": str(path)}))))


def print_refusal_rates(name, study_path, directory):
    participants = list(load_cohort(read_study(study_path)).recordings.split_by_participant().values())
    genuine = [list(iter_observations(recordings)) for recordings in participants]
    if participants[0].images is None:
        foreign = {
            f"×{scale}": [observe_scaled_gaze(recordings, scale) for recordings in participants]
            for scale in (0.5, 0.75, 1.25, 1.5, 2)
        }
    else:
        foreign = {"other images": list(observe_foreign_images(directory))}
    rng, refusals = np.random.default_rng(0), {}
    for _ in range(SPLIT_COUNT):
        training, test = np.array_split(rng.permutation(len(genuine)), 2)
        ranges = estimate_input_ranges((item for index in training for item in genuine[index]), len(training))
        for label, inputs in ({"genuine": [genuine[index] for index in test]} | foreign).items():
            refusals.setdefault(label, []).extend(any(check_input_ranges(ranges, items)) for items in inputs)
    print(name, "refused:", ", ".join(f"{label} {np.mean(flags):.1%}" for label, flags in refusals.items()))


def main():
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        simulated = gazefold.simulate_study(directory / "study", gazefold.Simulation(cases=16, controls=16))
        print_refusal_rates("simulated", simulated, directory)
        for study in ("ems", "cilia", "etsp"):
            print_refusal_rates(study, DATA / study, directory)


if __name__ == "__main__":
    main()
