import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

from gazefold import Simulation, simulate_study
from gazefold.config.study import read_study
from gazefold.preprocessing.cohort import load_cohort

settings.register_profile("quick", max_examples=30, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session", autouse=True)
def _isolate_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GAZEFOLD_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def shared_data():
    directory = Path(os.environ.get("GAZEFOLD_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not directory.is_dir():
        pytest.skip(f"no real data in {directory}; set GAZEFOLD_DATA")
    return directory


@pytest.fixture(scope="session")
def small_study(tmp_path_factory):
    """The study file of 20 simulated children with a large effect. Tests must not change its directory."""
    simulation = Simulation(cases=10, controls=10, effect=4, stimuli=3, trial_ms=4000)
    return simulate_study(tmp_path_factory.mktemp("small") / "étude 1", simulation)


@pytest.fixture(scope="session")
def small_cohort(small_study):
    return load_cohort(read_study(small_study))


@pytest.fixture(scope="session")
def command():
    def run_command(*arguments, **options):
        command_line = [sys.executable, "-m", "gazefold", *map(str, arguments)]
        return subprocess.run(
            command_line, capture_output=True, encoding="utf-8", errors="replace", **options
        )

    return run_command
