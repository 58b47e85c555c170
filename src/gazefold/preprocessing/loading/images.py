"""Indexing of a study's image files. Pixels are decoded later, by the method that uses them."""

import hashlib
from pathlib import Path

import polars as pl

from gazefold._utils.identifiers import normalize_identifier
from gazefold._utils.text import read_bytes
from gazefold.config.sources import FileSource
from gazefold.config.study import Study
from gazefold.core.cohort import Recordings
from gazefold.core.exclusions import Exclusion, ExclusionCode, count_exclusions
from gazefold.core.schemas import IMAGE_SCHEMA
from gazefold.exceptions import InputError
from gazefold.io.images import open_image
from gazefold.preprocessing.loading.participant_ids import IdNormalizer
from gazefold.preprocessing.loading.sources import FileFinder, find_source_files
from gazefold.preprocessing.result import PreprocessingResult


def load_scanpath_images(
    study: Study, normalize_id: IdNormalizer, file_finder: FileFinder = find_source_files
) -> PreprocessingResult:
    """Build the `images` table from `[[scanpath_images]]`."""
    if not study.scanpath_images:
        return PreprocessingResult()
    all_images = pl.concat(
        list_images(study, source, normalize_id, file_finder) for source in study.scanpath_images
    )
    images, exclusions = drop_duplicate_images(all_images)
    return PreprocessingResult(
        Recordings(images=images), tuple(exclusions), checksums=get_checksums(all_images)
    )


def list_images(
    study: Study, source: FileSource, normalize_id: IdNormalizer, file_finder: FileFinder
) -> pl.DataFrame:
    """Return one row of `IMAGE_SCHEMA` per file of `source`. Raise InputError if a file is not an image."""
    if "{participant}" not in source.files:
        raise InputError(
            f'{study.path}: files = "{source.files}" needs {{participant}}, to identify each image.'
        )
    rows = []
    for file in file_finder(study, source):
        with open_image(file.path):
            checksum = hashlib.sha256(read_bytes(file.path)).hexdigest()
        participant_id, visit = normalize_id(file.captured["participant"], file), file.captured.get("visit")
        stimulus = file.captured.get("stimulus")
        rows.append(
            (participant_id, visit and normalize_identifier(visit), stimulus, str(file.path), checksum)
        )
    return pl.DataFrame(rows, schema=IMAGE_SCHEMA, orient="row")


def get_checksums(images: pl.DataFrame) -> dict[Path, str]:
    return {Path(file): checksum for file, checksum in images["file", "checksum"].rows()}


def drop_duplicate_images(images: pl.DataFrame) -> tuple[pl.DataFrame, list[Exclusion]]:
    """Keep each participant's distinct images, in an order that is independent of the file names."""
    images = images.sort("participant", "visit", "stimulus", "checksum", maintain_order=True)
    is_first = pl.struct("participant", "checksum").is_first_distinct()
    reason = "a copy of another image of the participant"
    exclusions = count_exclusions(images.filter(~is_first), "file", reason, ExclusionCode.DUPLICATE)
    return images.filter(is_first), exclusions
