"""Outer and inner splits of participants. All members of a family are on the same side of a split."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from gazefold._utils.identifiers import get_natural_sort_key
from gazefold.config.evaluation import EvaluationConfig
from gazefold.core.cohort import Cohort
from gazefold.core.target import BinaryTarget, Target
from gazefold.exceptions import InputError

# The training seed of repeat r and fold f is `seed + REPEAT_SEED_STEP * r + f` (GLCF-Net paper, §2.4.3).
REPEAT_SEED_STEP = 100
_MAX_FOLD_NUMBER_DIGITS = 5


@dataclass(frozen=True)
class Split:
    """The training IDs, test IDs and training seed of one fit. `repeat` and `fold` are zero-based."""

    repeat: int
    fold: int
    train: tuple[str, ...]
    test: tuple[str, ...]
    seed: int


def encode_families(participants: pl.DataFrame) -> np.ndarray:
    """Return an integer family code for each row, in order of appearance. A null family is unique."""
    codes: dict[tuple[bool, str], int] = {}
    rows = participants["participant", "family"].rows()
    keys = ((family is None, family or participant_id) for participant_id, family in rows)
    return np.array([codes.setdefault(key, len(codes)) for key in keys], dtype=int)


def count_family_members(strata: np.ndarray, families: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return a (family, stratum) matrix of member counts, and each participant's row index in it."""
    _, family_indices = np.unique(families, return_inverse=True)
    member_counts = np.zeros((family_indices.max() + 1, strata.max() + 1), dtype=int)
    np.add.at(member_counts, (family_indices, strata), 1)
    return member_counts, family_indices


def assign_folds(
    strata: np.ndarray, families: np.ndarray, fold_count: int, seed: int | Sequence[int]
) -> np.ndarray:
    """Return each participant's fold.

    Families are shuffled and sorted by decreasing size. Each is then assigned to the fold with the
    fewest members of its strata.
    """
    member_counts, family_indices = count_family_members(strata, families)
    stratum_shares = member_counts / np.maximum(member_counts.sum(axis=0), 1)
    order = np.random.default_rng(seed).permutation(len(member_counts))
    order = order[np.argsort(-member_counts.sum(axis=1)[order], kind="stable")]
    fold_sizes = np.zeros((fold_count, member_counts.shape[1]))
    family_folds = np.empty(len(member_counts), dtype=int)
    for index in order:
        family_folds[index] = np.lexsort((fold_sizes.sum(axis=1), fold_sizes @ stratum_shares[index]))[0]
        fold_sizes[family_folds[index]] += member_counts[index]
    return family_folds[family_indices]


def make_inner_splits(
    labels: np.ndarray, families: np.ndarray, fold_count: int, seed: int | Sequence[int]
) -> list[tuple[np.ndarray, np.ndarray]]:
    """Return pairs of training and validation indices that each contain every class.

    A small class reduces the number of pairs below `fold_count`, possibly to zero.
    """
    classes = np.unique(labels)
    fold_count = min([fold_count, *(len(np.unique(families[labels == label])) for label in classes)])
    if fold_count < 2 or len(classes) < 2:
        return []
    folds = assign_folds(labels, families, fold_count, seed)
    splits = [(np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)) for fold in range(fold_count)]
    return [split for split in splits if all(len(np.unique(labels[part])) == len(classes) for part in split)]


def make_outer_splits(cohort: Cohort, config: EvaluationConfig) -> list[Split]:
    """Return repeated stratified folds, or the folds in the participant sheet if it has any."""
    participants, target = cohort.participants, cohort.target
    families = encode_families(participants)
    if participants["fold"].is_not_null().any():
        assignments = [_parse_sheet_folds(participants, families)]
    else:
        strata = target.get_strata(participants)
        _check_class_sizes(target.class_names, strata, families, config.folds)
        if (family_count := len(np.unique(families))) < config.folds:
            raise InputError(
                f"Only {family_count} participants or families have usable data, too few for "
                f"{config.folds} folds. `gazefold check` lists the exclusions."
            )
        assignments = [
            assign_folds(strata, families, config.folds, (config.seed, repeat))
            for repeat in range(config.repeats)
        ]
    if len(np.unique(values := target.get_values(participants))) == 1 and not target.class_names:
        raise InputError(f"Every participant has the value {values[0]:g} of {target.description}.")
    splits = []
    for repeat, folds in enumerate(assignments):
        for fold in np.unique(folds).tolist():
            is_test = folds == fold
            if missing_classes := target.find_missing_classes(values[~is_test]):
                raise InputError(
                    f"Fold {fold} contains every {missing_classes[0]} participant, so its training set has "
                    "none. Assign each class to at least two folds."
                )
            seed = config.seed + REPEAT_SEED_STEP * repeat + fold
            splits.append(build_split(participants, ~is_test, is_test, seed, repeat, fold))
    return splits


def make_site_splits(
    participants: pl.DataFrame,
    seed: int,
    target: Target = BinaryTarget(),  # noqa: B008
) -> dict[str, Split]:
    """Return a leave-one-site-out split for each site whose training set contains every class.

    Training excludes relatives of test participants, and participants whose site is unknown.
    """
    values, families = target.get_values(participants), encode_families(participants)
    sites = participants["site"]
    splits = {}
    for fold, site in enumerate(sorted(sites.drop_nulls().unique(), key=get_natural_sort_key)):
        is_test = sites.eq_missing(site).to_numpy()
        is_train = ~np.isin(families, families[is_test]) & sites.is_not_null().to_numpy()
        if is_train.sum() > 1 and not target.find_missing_classes(values[is_train]):
            splits[site] = build_split(participants, is_train, is_test, seed + fold, fold=fold)
    return splits


def build_split(
    participants: pl.DataFrame,
    is_train: np.ndarray,
    is_test: np.ndarray,
    seed: int,
    repeat: int = 0,
    fold: int = 0,
) -> Split:
    """Build a split from two Boolean masks over the rows of `participants`."""
    train_ids, test_ids = (tuple(participants["participant"].filter(mask)) for mask in (is_train, is_test))
    return Split(repeat, fold, train_ids, test_ids, seed)


def build_folds_table(splits: Sequence[Split]) -> pl.DataFrame:
    """Build the table of `folds.csv`: one row for each test participant of each split."""
    rows = [(split.repeat, split.fold, participant_id) for split in splits for participant_id in split.test]
    return pl.DataFrame(rows, schema=["repeat", "fold", "participant"], orient="row")


def _check_class_sizes(
    class_names: Sequence[str], labels: np.ndarray, families: np.ndarray, fold_count: int
) -> None:
    for label, name in enumerate(class_names):
        count = len(np.unique(families[labels == label]))
        if count < fold_count:
            unit = "participant(s)" if count == (labels == label).sum() else "families"
            remedy = f"Set folds = {count} under [evaluation], or add data." if count >= 2 else ""
            raise InputError(
                f'The class "{name}" has {count} {unit} with usable data, too few for {fold_count} folds. '
                + (remedy or "`gazefold check` lists the exclusions.")
            )


def _parse_sheet_folds(participants: pl.DataFrame, families: np.ndarray) -> np.ndarray:
    """Integers keep their value, so that `folds.csv` matches the sheet. Other names are enumerated."""
    ids, fold_names = participants["participant"].to_list(), participants["fold"].to_list()
    if None in fold_names:
        raise InputError(
            f'Participant "{ids[fold_names.index(None)]}" has no fold in the sheet. '
            "Specify a fold for every participant or for none."
        )
    first_rows: dict[int, int] = {}
    for row, family in enumerate(families.tolist()):
        first_row = first_rows.setdefault(family, row)
        if fold_names[first_row] != fold_names[row]:
            raise InputError(
                f'Participants "{ids[first_row]}" and "{ids[row]}" belong to one family, but the sheet '
                f"assigns them to folds {fold_names[first_row]} and {fold_names[row]}."
            )
    if all(name.isdecimal() and len(name) <= _MAX_FOLD_NUMBER_DIGITS for name in fold_names):
        return np.array([int(name) for name in fold_names])
    sorted_names = sorted(set(fold_names), key=get_natural_sort_key)
    return np.array([sorted_names.index(name) for name in fold_names])
