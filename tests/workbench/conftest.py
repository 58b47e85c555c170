import shutil

import pytest

from gazefold import Simulation
from gazefold.simulation.illustrated_study import DEMO_STUDY_FILE, write_illustrated_study


@pytest.fixture(scope="package")
def simulated_data(tmp_path_factory):
    """The directory of 12 children's exports and stimuli, and each child's calibration offset."""
    directory = tmp_path_factory.mktemp("workbench") / "data"
    simulation = Simulation(cases=6, controls=6, effect=3, lost=(0.1, 0.3), stimuli=2, trial_ms=2000)
    return directory, write_illustrated_study(directory, simulation)


@pytest.fixture
def bare_directory(simulated_data, tmp_path):
    return shutil.copytree(simulated_data[0], tmp_path / "étude 1")


@pytest.fixture
def study_file(bare_directory):
    (path := bare_directory / "study.toml").write_text(DEMO_STUDY_FILE, encoding="utf-8")
    return path
