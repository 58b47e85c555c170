"""Builders of small cohorts, study files and methods for tests."""

import tomllib
from pathlib import Path

import numpy as np
import polars as pl

from gazefold.config.evaluation import EvaluationConfig
from gazefold.core.cohort import Cohort, Recordings
from gazefold.core.schemas import PARTICIPANT_SCHEMA
from gazefold.core.splits import make_outer_splits
from gazefold.evaluation.cross_validation import cross_validate_method
from gazefold.evaluation.runner import JobRunner
from gazefold.methods.registry import create_method
from gazefold.stats.metrics import compute_roc_auc


def build_fixation_cohort(cases=10, controls=10, effect=0.0, seed=0, trials=3, length=12, **columns):
    """Simulate fixations with per-participant random effects. `effect` lengthens those of the cases."""
    rng = np.random.default_rng(seed)
    labels = rng.permutation([1] * cases + [0] * controls)
    ids = [f"P{index:03d}" for index in range(len(labels))]
    sheet_columns = {"participant": ids, "group": [("TD", "ASD")[label] for label in labels], "label": labels}
    participants = pl.DataFrame(pl.DataFrame(sheet_columns | columns).to_dicts(), schema=PARTICIPANT_SCHEMA)
    fixations_per_participant, row_count = trials * length, len(ids) * trials * length
    random_effects = np.repeat(
        rng.normal(size=(len(ids), 3)) + np.outer(labels, [effect, 0, 0]), fixations_per_participant, axis=0
    )
    trial = np.tile(np.repeat(np.arange(1, trials + 1, dtype=np.int32), length), len(ids))
    fixations = pl.DataFrame(
        {
            "participant": np.repeat(ids, fixations_per_participant),
            "visit": pl.Series([None] * row_count, dtype=pl.String),
            "trial": trial,
            "stimulus": np.char.add("picture ", trial.astype(str)),
            "start_ms": pl.Series([None] * row_count, dtype=pl.Float64),
            "duration_ms": rng.gamma(4, 60 * np.exp(0.2 * random_effects[:, 0])),
            "x_px": rng.normal(500 + 40 * random_effects[:, 1], 150),
            "y_px": rng.normal(400, 100 * np.exp(0.2 * random_effects[:, 2])),
            "after_saccade": np.arange(row_count) % length > 0,
        }
    )
    trial_table = (
        fixations.select("participant", "visit", "trial", "stimulus")
        .unique(maintain_order=True)
        .with_columns(
            tracker=pl.lit("table"),
            position_unit=pl.lit("px"),
            screen_width_px=1000.0,
            screen_height_px=800.0,
            px_per_deg=pl.lit(None, pl.Float64),
        )
    )
    recordings = Recordings(fixations=fixations, trials=trial_table)
    groups = dict(zip(ids, sheet_columns["group"], strict=True))
    return Cohort("test", participants, participants.select("participant"), recordings, ("TD", "ASD"), groups)


def compute_held_out_auc(method, cohort, seed=0, folds=5):
    splits = make_outer_splits(cohort, EvaluationConfig(folds=folds, repeats=1, seed=seed))
    predictions = cross_validate_method(method, cohort, splits, JobRunner()).held_out.participants
    return compute_roc_auc(predictions["label"].to_numpy(), predictions["probability"].to_numpy())


def write_study(directory, sheet, participants="", data="", files=None):
    """Write a study file, a sheet with the columns `id` and `group`, and `files` by relative path."""
    for name, text in {"sheet.csv": sheet, **(files or {})}.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    participants_table = '[participants]\nfile = "sheet.csv"\nid = "id"\nlabel = "group"\npositive = "ASD"\n'
    (directory / "study.toml").write_text(f"{participants_table}{participants}\n{data}\n", encoding="utf-8")
    return directory / "study.toml"


def create_quick_method(label, device="cpu"):
    """Create a method with the settings in `tests/quick/NAME.toml`: untrained backbones and few epochs."""
    name = label.partition(":")[0]
    path = Path(__file__).parent / "quick" / f"{name}.toml"
    return create_method(label, {name: tomllib.loads(path.read_text()) if path.exists() else {}}, device)
