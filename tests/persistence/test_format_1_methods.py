"""Models saved by release 0.1.0 must give these scores in every later release. Never regenerate them.

The networks have small untrained backbones, so that no test downloads a checkpoint.
"""

from pathlib import Path

import pytest

import gazefold

FIXTURE_DIRECTORY = Path(__file__).parent / "format-1"


@pytest.mark.parametrize(
    ("method", "file_name", "expected_probability"),
    [
        ("rocket", "recording.csv", 0.326017),
        ("aoi-net", "recording.csv", 0.502046),
        ("glcf-net", "recording.csv", 0.375195),
        ("vit-b16", "recording.csv", 0.421806),
        ("resnet50", "recording.csv", 0.526865),
        ("densenet121", "recording.csv", 0.526865),
        ("vgg19", "recording.csv", 0.526865),
        ("asd-uanet", "face.jpg", 0.000636),
    ],
)
def test_format_1_model_keeps_its_score(method, file_name, expected_probability, tmp_path):
    model_path = FIXTURE_DIRECTORY / f"{method}.gazefold"
    results = gazefold.predict(model_path, FIXTURE_DIRECTORY / file_name, tmp_path, device="cpu")
    assert results.predictions["probability"].item() == pytest.approx(expected_probability, abs=1e-4)
