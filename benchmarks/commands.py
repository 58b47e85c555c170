"""Every command, as a new process with an empty cache.

    python benchmarks/commands.py [shared] [features] [small] [large] [hospital] [methods]

shared    `--help`, `demo`, and `run`, `check` and `zones` on the real studies in GAZEFOLD_DATA.
features  `run -m features` on the real studies.
small     Each command, and its Python function once loaded, on 20 simulated children with 6 trials each.
large     The same on 300 children with 12 trials each.
hospital  `run` on 1,300 simulated children and eight paradigms: 7.5 million samples.
methods   `run` with each other gaze method on the small study, in one repeat. It takes some minutes.
"""

import sys
import tempfile
from pathlib import Path

from timing import DATA, measure_cold_command, measure_seconds, print_figure

import gazefold
from gazefold._utils.cache import use_temporary_cache

SIZES = {
    "small": gazefold.Simulation(cases=10, controls=10, stimuli=6, seed=21),
    "large": gazefold.Simulation(cases=150, controls=150, stimuli=12, seed=22),
    "hospital": gazefold.Simulation(cases=650, controls=650, stimuli=16, paradigms=8, seed=23),
}
RUN_LIMITS_S = {"cilia": 5, "ems": 9.5, "etsp": 11, "kojovic": 20}


def time_command(job, *arguments, function=None):
    wall, memory = measure_cold_command(*arguments)
    with use_temporary_cache():
        function_time_text = (
            f", {measure_seconds(function, 1, warm_up=False):.1f} s as a function" if function else ""
        )
    print(f"{job}: {wall:.1f} s, {memory:.2f} GB{function_time_text}", flush=True)


def time_shared_runs(directory):
    print_figure("--help", measure_cold_command("--help")[0], "s", limit=0.5)
    time_command("demo (goal at most 6 s)", "demo", "-o", directory / "demo")
    for name, limit_s in RUN_LIMITS_S.items():
        time_command(f"run {name} (goal at most {limit_s} s)", "run", DATA / name, "-o", directory / name)
    time_command("check cilia", "check", DATA / "cilia")
    time_command("check kojovic (goal at most 2.5 s)", "check", DATA / "kojovic")
    time_command("zones cilia", "zones", DATA / "cilia", "-o", directory / "zones")


def time_features_runs(directory):
    for name in RUN_LIMITS_S:
        time_command(f"run {name} -m features", "run", DATA / name, "-m", "features", "-o", directory / name)


def time_every_command(directory, size):
    study = gazefold.simulate_study(directory / "study", SIZES[size])
    out, table, model, exports = (
        directory / "out",
        directory / "tables" / "fixations.parquet",
        directory / "models" / "model.gazefold",
        study.parent / "exports",
    )
    commands = {
        "check": ([study], lambda: gazefold.check(study)),
        "convert": ([study, "--fixations", table], lambda: gazefold.convert(study, fixations=table)),
        "run": ([study, "-o", out / "run"], lambda: gazefold.run(study, out=out / "run")),
        "zones": ([study, "-o", out / "zones"], lambda: gazefold.find_zones(study, out / "zones")),
        "train": ([study, "-o", model], lambda: gazefold.train(study, out=model)),
        "predict": (
            [model, exports, "-o", out / "scores"],
            lambda: gazefold.predict(model, exports, out / "scores"),
        ),
    }
    for name in gazefold.__all__:
        getattr(gazefold, name)
    for name, (arguments, function) in commands.items():
        time_command(f"{size}, {name}", name, *arguments, function=function)
    study.unlink()
    time_command(f"{size}, init", "init", study.parent)


def time_hospital_runs(directory):
    study = gazefold.simulate_study(directory / "study", SIZES["hospital"])
    time_command("1,300 children, run (goal at most 300 s and 4 GB)", "run", study, "-o", directory / "out")


def time_methods_runs(directory):
    study = gazefold.simulate_study(directory / "study", SIZES["small"])
    for method in ("rocket", "aoi-net", "resnet50", "densenet121", "vit-b16", "glcf-net"):
        time_command(
            f"small, run -m {method}", "run", study, "-m", method, "--repeats", 1, "-o", directory / method
        )


PARTS = {
    "shared": time_shared_runs,
    "features": time_features_runs,
    "small": lambda directory: time_every_command(directory, "small"),
    "large": lambda directory: time_every_command(directory, "large"),
    "hospital": time_hospital_runs,
    "methods": time_methods_runs,
}

if __name__ == "__main__":
    for part in sys.argv[1:] or PARTS:
        with tempfile.TemporaryDirectory() as scratch_directory:
            PARTS[part](Path(scratch_directory))
