"""`gazefold check` on a simulated BeGaze study of 510 children and 4.8 million rows, a file for each child.

The command is a new process with an empty cache. Where GAZEFOLD_DATA has the `cilia` study, a tenth of the
size, the time is also given as a multiple of its.
The command is then timed with a filled cache, after changing a quality or a fixation threshold.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from timing import DATA, measure_cold_command, measure_seconds, print_figure

from gazefold import Simulation, simulate_study

THRESHOLDS = {
    "quality": "[exclude]\ntrial_max_lost_share = 0.4",
    "fixation": "[detection]\nmin_duration_ms = 80",
}


def time_repeated_checks(study: Path) -> dict[str, float]:
    """Return the wall seconds of `check` with a filled cache, after each of `THRESHOLDS` has changed."""
    settings, elapsed_s = study.read_text("utf-8"), {}
    with tempfile.TemporaryDirectory() as cache_directory:
        environment = os.environ | {"GAZEFOLD_CACHE": cache_directory}

        def run_check() -> None:
            command = [sys.executable, "-m", "gazefold", "check", study]
            subprocess.run(command, env=environment, stdout=subprocess.DEVNULL, check=True)

        run_check()
        for name, threshold in THRESHOLDS.items():
            study.write_text(f"{settings}\n{threshold}\n", "utf-8")
            elapsed_s[name] = measure_seconds(run_check, repeats=1, warm_up=False)
    return elapsed_s


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary_directory:
        simulation = Simulation(cases=255, controls=255, stimuli=24, trial_ms=6550, lost=(0.1, 0.3))
        study = simulate_study(temporary_directory, simulation)
        elapsed_s, peak_memory_gb = measure_cold_command("check", study)
        repeated_s = time_repeated_checks(study)
    print_figure("check, 4.8 million rows", elapsed_s, "s", limit=20)
    print_figure("check, 4.8 million rows", peak_memory_gb, "GB", limit=2)
    for name, value in repeated_s.items():
        print_figure(f"check again, after changing a {name} threshold", value, "s", limit=3)
    if (DATA / "cilia").is_dir():
        reference_s, _ = measure_cold_command("check", DATA / "cilia")
        print_figure(f"against cilia's {reference_s:.1f} s", elapsed_s / reference_s, "x", limit=11)
