"""A format-1 model stores no input ranges, and must still refuse what is evidently not a scanpath."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from PIL import Image, ImageDraw

from gazefold.core.cohort import Recordings
from gazefold.persistence.descriptors import iter_observations
from gazefold.persistence.input_ranges import check_input_ranges
from gazefold.persistence.model_file import load_model

MODEL_PATH = Path(__file__).parent / "format-1" / "features.gazefold"


def list_violations(image, directory):
    image.save(path := directory / "image.png")
    observations = iter_observations(Recordings(images=pl.DataFrame({"file": str(path)})))
    return list(check_input_ranges(load_model(MODEL_PATH).applicability_domain.input_ranges, observations))


@pytest.mark.parametrize(("background", "color", "angle"), [("white", "black", 2), ("black", "cyan", 0)])
def test_a_page_of_text_is_refused(tmp_path, background, color, angle):
    image = Image.new("RGB", (640, 480), background)
    text = "I consent to my child taking part in this study.\n" * 8
    ImageDraw.Draw(image).multiline_text((30, 30), text, color, font_size=18)
    (violation,) = list_violations(
        image.rotate(angle, Image.Resampling.BICUBIC, fillcolor=background), tmp_path
    )
    assert "lines of text" in violation


def test_a_photograph_is_refused(tmp_path):
    (violation,) = list_violations(Image.open(MODEL_PATH.with_name("face.jpg")), tmp_path)
    assert "unlike the model's training data" in violation


@pytest.mark.parametrize("has_lines", [True, False])
def test_a_scanpath_in_any_colors_is_accepted(tmp_path, has_lines):
    image = Image.new("RGB", (640, 480), "white")
    points = np.random.default_rng(0).normal((320, 240), 80, (200, 2)).tolist()
    for point in points:
        ImageDraw.Draw(image).circle(point, 2, "black")
    if has_lines:
        ImageDraw.Draw(image).line(points, "black")
    assert list_violations(image, tmp_path) == []
