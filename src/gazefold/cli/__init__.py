"""The `gazefold` command. It starts its workers before it imports anything slow."""

import sys
from contextlib import nullcontext

from gazefold.exceptions import InputError
lazy from gazefold._utils.workers import use_workers
lazy from gazefold.cli.application import app

_PLOT_MODULE = "gazefold.viz.export"
# The modules that each command's worker processes import in advance.
_WORKER_MODULES = {
    "demo": ("gazefold.methods.auto.method", "gazefold.preprocessing.cohort", _PLOT_MODULE),
    "run": ("gazefold.methods.auto.method", "gazefold.preprocessing.cohort", _PLOT_MODULE),
    "train": ("gazefold.methods.auto.method", "gazefold.preprocessing.cohort"),
    "predict": ("gazefold.workflows.predict",),
    "analyze": ("gazefold.preprocessing.cohort", _PLOT_MODULE),
    "check": ("gazefold.preprocessing.cohort",),
    "zones": ("gazefold.analyses.zones.comparisons", "gazefold.preprocessing.cohort", _PLOT_MODULE),
}


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):  # a Windows code page may not encode every character
            stream.reconfigure(errors="replace")
    worker_modules = _WORKER_MODULES.get(sys.argv[1]) if sys.argv[1:] else None
    try:
        with use_workers(*worker_modules) if worker_modules else nullcontext():
            app(prog_name="gazefold")
    except (InputError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
