"""Results change only on purpose. `golden_scenarios.py` says how to accept a change."""

import json

import pytest
from golden_scenarios import GOLDEN_DIRECTORY, SCENARIOS, collect_outputs


def flatten_json(value, path=""):
    if not value or not isinstance(value, dict | list):
        return {path: value}
    items = value.items() if isinstance(value, dict) else enumerate(value)
    return {name: leaf for key, item in items for name, leaf in flatten_json(item, f"{path}/{key}").items()}


@pytest.mark.parametrize("scenario", SCENARIOS, ids=lambda scenario: scenario.__name__)
def test_outputs_equal_the_stored_outputs(scenario, tmp_path):
    expected = flatten_json(json.loads((GOLDEN_DIRECTORY / f"{scenario.__name__}.json").read_bytes()))
    actual = flatten_json(collect_outputs(scenario, tmp_path))
    # New keys are compatible additions; a missing key or another value is not.
    differences = {
        path: (value, actual.get(path, "missing"))
        for path, value in expected.items()
        if actual.get(path, "missing")
        != (pytest.approx(value, rel=1e-9, abs=1e-9) if isinstance(value, float) else value)
    }
    assert not differences, list(differences.items())[:10]
