import pytest

import gazefold


@pytest.fixture(scope="session")
def model_file(small_study, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "small.gazefold"
    gazefold.train(small_study, "auto", path)
    return path


@pytest.fixture(scope="session")
def new_study(tmp_path_factory):
    """New participants, simulated with the same settings as `small_study`."""
    simulation = gazefold.Simulation(cases=6, controls=6, effect=4, stimuli=3, trial_ms=4000, seed=5)
    return gazefold.simulate_study(tmp_path_factory.mktemp("new") / "study", simulation)
