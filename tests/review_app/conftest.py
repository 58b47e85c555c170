import pytest
from argon2 import PasswordHasher, profiles
from review_builders import add_account, run_server_thread

import gazefold
from gazefold.review_app import accounts
from gazefold.review_app.tables import Role


@pytest.fixture(scope="package", autouse=True)
def _cheap_hashes():
    """Servers in a subprocess keep the production hash parameters."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(accounts, "_hasher", PasswordHasher.from_parameters(profiles.CHEAPEST))
        yield


@pytest.fixture(scope="session")
def gaze_model(small_study, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "Gaze at 60 Hz.gazefold"
    gazefold.train(small_study, "features", path)
    return path


@pytest.fixture(scope="session")
def exports(tmp_path_factory):
    """Exports of participants outside the training cohort."""
    simulation = gazefold.Simulation(cases=2, controls=2, effect=4, stimuli=3, trial_ms=4000, seed=5)
    study = gazefold.simulate_study(tmp_path_factory.mktemp("new") / "study", simulation)
    return sorted((study.parent / "exports").iterdir())


@pytest.fixture(scope="session")
def populate_site(gaze_model):
    """Return a function that adds the model and one account per role, named after the role."""

    def populate_site(site):
        for role in Role:
            add_account(site.app_state, role.value, role)
        site.create_client("administrator").submit_form(
            "/models", {"file": (gaze_model.name, gaze_model.read_bytes())}
        )
        return site

    return populate_site


@pytest.fixture(scope="package")
def site(populate_site, tmp_path_factory, _cheap_hashes):
    """Shared, because a worker takes seconds to start. Each test creates the cases that it needs."""
    directory = tmp_path_factory.mktemp("site")
    with run_server_thread(directory / "data", directory / "key") as site:
        yield populate_site(site)


@pytest.fixture
def technician(site):
    return site.create_client("technician")


@pytest.fixture
def clinician(site):
    return site.create_client("clinician")


@pytest.fixture
def administrator(site):
    return site.create_client("administrator")
