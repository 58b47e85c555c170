import pytest

from gazefold.evaluation.backends import limit_threads


@pytest.fixture(scope="module", autouse=True)
def _use_one_core():
    """On these small inputs, threads and worker processes cost more time than they save."""
    with pytest.MonkeyPatch.context() as patch, limit_threads(1, uses_torch=True):
        patch.setattr("joblib.cpu_count", lambda: 1)
        yield
