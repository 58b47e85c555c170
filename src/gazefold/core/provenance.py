"""The configuration, software versions and input files that produced a result."""

import platform
from importlib.metadata import version

from pydantic import JsonValue

from gazefold import __version__
from gazefold.config.study import Study
from gazefold.core.cohort import Cohort
from gazefold.core.result import Result

_LIBRARIES = ("numpy", "polars", "scipy", "scikit-learn", "statsmodels")


class Provenance(Result):
    """The serialized study file, versions by package name, and checksums by input file."""

    study: dict[str, JsonValue]
    """The settings of the study file, with the defaults filled in."""
    versions: dict[str, str]
    """The version of gazefold and of each library, by package name."""
    checksums: dict[str, str]
    """The checksum of each input file, by file name."""


def collect_provenance(study: Study, cohort: Cohort) -> Provenance:
    """Collect the provenance of results computed from `cohort` in this environment."""
    versions = {"gazefold": __version__, "python": platform.python_version()}
    return Provenance(
        study=study.model_dump(mode="json", exclude_none=True),
        versions=versions | {name: version(name) for name in _LIBRARIES},
        checksums=dict(cohort.checksums),
    )
