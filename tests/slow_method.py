"""A method whose fits are slow enough to interrupt, in a module that subprocesses can import."""

import time

from gazefold.config.base import ConfigTable
from gazefold.methods.features.method import FeaturesMethod


class SlowMethod(FeaturesMethod):
    name = "slow"
    version = "1"
    cheap = False

    class Settings(ConfigTable):
        seconds: float = 0.3

    def fit(self, training, seed):
        time.sleep(self.settings.seconds)
        return super().fit(training, seed)


_allocations = []


def allocate_memory(number):
    """From the second call in a process, retain more memory than joblib's leak threshold."""
    _allocations.append(b"x" * (400_000_000 if _allocations else 1))
    time.sleep(1.1)
    return number
