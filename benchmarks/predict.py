"""The time that `predict` takes for each further child, with its page. The target is 0.02 s.

The model is `auto`, trained on a simulated cohort with the simulator's default recordings. The figure is the
difference between scoring 201 children and one, divided by 200, so it excludes start-up.
It is measured for the command, which has worker processes, and for the Python function, which has none.
"""

import tempfile
from functools import partial
from pathlib import Path

from timing import measure_cold_command, measure_seconds, print_figure

import gazefold

CHILD_COUNT = 200


def main():
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        training_study = gazefold.simulate_study(
            directory / "training", gazefold.Simulation(cases=10, controls=10)
        )
        gazefold.train(training_study, "auto", directory / "model.gazefold")
        simulation = gazefold.Simulation(cases=CHILD_COUNT // 2 + 1, controls=CHILD_COUNT // 2, seed=1)
        files = sorted((gazefold.simulate_study(directory / "new", simulation).parent / "exports").iterdir())
        model, subsets = directory / "model.gazefold", (files[:1], files)
        one_s, all_s = (
            measure_cold_command("predict", model, *subset, "-o", directory / "command")[0]
            for subset in subsets
        )
        print_figure("predict command, one child", one_s, "s")
        print_figure("predict command, each further child", (all_s - one_s) / CHILD_COUNT, "s", limit=0.02)
        predict = partial(gazefold.predict, model, out=directory / "function")
        one_s, all_s = (
            measure_seconds(partial(predict, files[:1])),
            measure_seconds(partial(predict, files), 1, warm_up=False),
        )
        print_figure("predict function, each further child", (all_s - one_s) / CHILD_COUNT, "s")


if __name__ == "__main__":
    main()
