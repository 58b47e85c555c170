import pytest
from reader_builders import read_files

from gazefold import Simulation, simulate_study
from gazefold.simulation.study import WRITERS

SIMULATION = Simulation(cases=1, controls=0, stimuli=2, trial_ms=2500, lost=(0.25, 0.25), rate_hz=125, seed=3)


@pytest.fixture
def read_content(tmp_path):
    """Return a function that writes content to a file and reads it with the given source settings."""

    def write_and_read(text, name="child.txt", **settings):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_files(tmp_path / name, **settings)

    return write_and_read


@pytest.fixture(scope="session")
def simulation():
    return SIMULATION


@pytest.fixture(scope="session", params=WRITERS)
def vendor_study(request, tmp_path_factory):
    """Return a format name and the study file of one simulated participant in that format."""
    return request.param, simulate_study(
        tmp_path_factory.mktemp(request.param) / "study", SIMULATION, request.param
    )
