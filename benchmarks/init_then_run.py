"""`init`, then `run` with no editing, on a simulated directory of 24 children in each vendor's format."""

import tempfile
import time
from pathlib import Path

from gazefold import Simulation, init, run, simulate_study
from gazefold.simulation.study import WRITERS
from gazefold.stats.metrics import compute_roc_auc

if __name__ == "__main__":
    for vendor in WRITERS:
        with tempfile.TemporaryDirectory() as temporary_directory:
            directory = Path(temporary_directory) / "étude 1"
            simulate_study(directory, Simulation(cases=12, controls=12, effect=3, stimuli=4), vendor).unlink()
            start = time.perf_counter()
            proposal = init(directory)
            init_end = time.perf_counter()
            scores = run(proposal.path, out=Path(temporary_directory) / "results").predictions.filter(
                method="auto"
            )
            auc = compute_roc_auc(scores["label"].to_numpy(), scores["probability"].to_numpy())
            print(
                f"{vendor}: init {init_end - start:.2f} s, run {time.perf_counter() - init_end:.1f} s, "
                f"{scores.height} children, ROC-AUC {auc:.2f} (simulated)",
                flush=True,
            )
