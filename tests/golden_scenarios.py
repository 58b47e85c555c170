"""Commands on simulated studies whose outputs are stored under `tests/golden`.

They use the documented API only, so any release can run them. After a deliberate change of a result,
run `python tests/golden_scenarios.py` and review the difference.
"""

import json
import sys
import tempfile
from pathlib import Path

import polars as pl

import gazefold

GOLDEN_DIRECTORY = Path(__file__).parent / "golden"
_ENVIRONMENT_KEYS = ("versions", "checksums")


def simulate_study(directory, vendor="smi-begaze", **options):
    simulation = gazefold.Simulation(
        **{"cases": 10, "controls": 10, "stimuli": 4, "trial_ms": 4000} | options
    )
    return gazefold.simulate_study(directory, simulation, vendor)


def add_sites_and_families(study):
    sheet_path = study.with_name("participants.csv")
    row_index = pl.int_range(pl.len())
    pl.read_csv(sheet_path).with_columns(
        site=pl.format("site {}", row_index % 2), family=pl.format("F{}", row_index % 18)
    ).write_csv(sheet_path)
    text = study.read_text().replace('sex = "sex"', 'sex = "sex"\nsite = "site"\nfamily = "family"')
    study.write_text(f"{text}\n[evaluation]\nholdout = true\nrepeats = 1\n")
    return study


def run_default(directory):
    gazefold.run(simulate_study(directory / "study", effect=3), "auto", directory / "output")


def run_with_analyses(directory):
    study = simulate_study(directory / "study", "eyelink-asc", effect=2, lost=(0.05, 0.3), paradigms=2)
    gazefold.run(add_sites_and_families(study), ["features", "auto"], directory / "output")


def find_zones(directory):
    study = simulate_study(directory / "study", cases=5, controls=5, effect=3)
    gazefold.find_zones(study, directory / "output")


def check_study(directory):
    study = simulate_study(directory / "study", "gazepoint", cases=3, controls=3, lost=(0.1, 0.4))
    study.write_text(study.read_text() + "\n[exclude]\ntrial_max_lost_share = 0.45\n")
    (directory / "output").mkdir()
    (directory / "output" / "results.json").write_text(json.dumps(gazefold.check(study)))


def predict_new_study(directory):
    model = directory / "model.gazefold"
    gazefold.train(simulate_study(directory / "study", effect=3), "features", model)
    new_study = simulate_study(directory / "new", cases=4, controls=4, effect=3, seed=5)
    gazefold.predict(model, new_study.with_name("exports"), directory / "output" / "files")
    gazefold.predict(model, new_study, directory / "output" / "validation")


SCENARIOS = [run_default, run_with_analyses, find_zones, check_study, predict_new_study]


def collect_outputs(scenario, directory):
    """Run a scenario, and return its `results.json` and `predictions.csv` files by relative path."""
    scenario(directory)
    output_directory, outputs = directory / "output", {}
    for path in sorted(output_directory.rglob("*")):
        name = path.relative_to(output_directory).as_posix()
        if path.name == "results.json":
            outputs[name] = json.loads(path.read_bytes(), object_hook=_drop_environment_keys)
        elif path.name == "predictions.csv":
            outputs[name] = pl.read_csv(path).to_dict(as_series=False)
    return outputs


def _drop_environment_keys(values):
    return {key: value for key, value in values.items() if key not in _ENVIRONMENT_KEYS}


if __name__ == "__main__":
    for scenario in SCENARIOS:
        if scenario.__name__ in (sys.argv[1:] or [scenario.__name__]):
            with tempfile.TemporaryDirectory() as scratch_directory:
                outputs = collect_outputs(scenario, Path(scratch_directory))
            text = json.dumps(outputs, indent=0, ensure_ascii=False)
            (GOLDEN_DIRECTORY / f"{scenario.__name__}.json").write_text(text + "\n", encoding="utf-8")
