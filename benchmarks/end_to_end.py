"""From raw exports to a cross-validated result, against `plain_pipeline.py`, on a simulated BeGaze study.

    python benchmarks/end_to_end.py [CHILDREN]

Each is a new process, and gazefold's cache is empty. gazefold also runs its audit and writes its report.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

from timing import measure_cold_command, print_ratio

from gazefold import Simulation, simulate_study

if __name__ == "__main__":
    participant_count = int(sys.argv[1]) if sys.argv[1:] else 100
    with tempfile.TemporaryDirectory() as scratch:
        simulation = Simulation(
            cases=participant_count // 2, controls=participant_count // 2, stimuli=24, seed=11
        )
        study = simulate_study(Path(scratch) / "study", simulation)
        gazefold_s, _ = measure_cold_command("run", study, "-m", "features", "-o", Path(scratch) / "results")
        start = time.perf_counter()
        subprocess.run(
            [sys.executable, Path(__file__).with_name("plain_pipeline.py"), study.parent], check=True
        )
        baseline_s = time.perf_counter() - start
    print_ratio(
        f"{participant_count} children, 24 trials each", gazefold_s, "the plain script", baseline_s, goal=10
    )
