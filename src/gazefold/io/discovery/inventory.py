"""Inventory of a directory: exports by format, candidate participant sheets and images."""

import os
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from gazefold._utils.identifiers import get_natural_sort_key
from gazefold._utils.progress import track_progress
from gazefold.config.sources import GazeSource
from gazefold.exceptions import InputError
from gazefold.io.discovery.custom_tables import CustomSettings, infer_custom_table
from gazefold.io.file_patterns import MatchedFile, find_output_files
from gazefold.io.gaze_file import FileTrial, GazeFile, load_gaze_file
from gazefold.io.images import read_scanpath_image
from gazefold.io.raw_recording import ReadOptions
from gazefold.io.readers.registry import detect_reader, get_readers
from gazefold.io.readers.unsupported import describe_unsupported_export
from gazefold.io.source_file import SourceFile
from gazefold.io.table import Table, find_closest_table

MAX_FILES = 200_000
_DATA_SUFFIXES = {".csv", ".tsv", ".txt", ".asc", ".xls", ".xlsx", ".xlsm", ".ods", ".dat", ".tab", ".gz"}
_BINARY_SUFFIXES = {".idf"}
_IMAGE_SUFFIXES = {".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".webp"}
_SAMPLED_FILE_COUNT = 16
_MAX_SAMPLED_BYTES = 200 << 20
# Minimum number of files with the same unknown header for them to be treated as exports.
_MIN_SERIES_LENGTH = 4


@dataclass
class FileGroup:
    """Files of one format. `names` are relative to the scanned directory."""

    table: str
    format: str
    tracker: str = ""
    names: list[str] = field(default_factory=list)
    # Keys of its table in the study file, other than `files`.
    settings: CustomSettings = field(default_factory=CustomSettings)
    header: list[str] = field(default_factory=list)
    # Trials of a sample of the files, by file name.
    trials: dict[str, list[FileTrial]] = field(default_factory=dict)

    def list_trials(self) -> list[FileTrial]:
        return [trial for trials in self.trials.values() for trial in trials]


@dataclass
class Inventory:
    directory: Path
    names: list[str]
    file_groups: list[FileGroup] = field(default_factory=list)
    tables: list[str] = field(default_factory=list)
    # Explanations of the files that are not used.
    notes: list[str] = field(default_factory=list)
    # The trials of every file that was read, by name.
    trials: dict[str, list[FileTrial]] = field(default_factory=dict)


def scan_directory(directory: Path) -> Inventory:
    inventory = Inventory(directory, list_files(directory))
    file_groups: dict[str, FileGroup] = {}
    names_by_header: dict[tuple[str, ...], list[str]] = defaultdict(list)
    examples: dict[tuple[str, ...], Table] = {}
    names_by_error: dict[str, list[str]] = defaultdict(list)
    suffixes = _DATA_SUFFIXES.union(_BINARY_SUFFIXES, *(reader.suffixes for reader in get_readers()))
    candidates = [name for name in inventory.names if Path(name).suffix.lower() in suffixes]
    for name in track_progress(candidates, "Scanning files", len(candidates)):
        try:
            file = SourceFile(directory / name, head_only=True)
            if reader := detect_reader(file):
                table = "gaze" if reader.kind == "samples" else "fixations"
                file_groups.setdefault(
                    reader.name, FileGroup(table, reader.name, reader.tracker)
                ).names.append(name)
            elif unsupported_error := describe_unsupported_export(file):
                raise unsupported_error
            elif not name.lower().endswith(".json"):
                header = find_closest_table(file)
                names_by_header[tuple(header.names)].append(name)
                examples.setdefault(tuple(header.names), header)
        except InputError as error:
            if name.lower().endswith(".json"):  # usually a sidecar or a configuration file
                continue
            names_by_error[str(error).replace(str(directory / name), "It")].append(name)
    for names, files in names_by_header.items():
        if inferred := infer_custom_table(examples[names], is_series=len(files) >= _MIN_SERIES_LENGTH):
            table, settings = inferred
            file_groups[str(names)] = FileGroup(
                table, "a custom table format", "table", files, settings, list(names)
            )
        else:
            inventory.tables += files
    inventory.file_groups = _drop_redundant_fixations(
        list(file_groups.values()), inventory.notes
    ) or _group_images(inventory)
    for file_group in inventory.file_groups:
        sample_trials(file_group, inventory)
    companions = {
        path for trials in inventory.trials.values() for trial in trials[:1] for path in trial.file.checksums
    }
    inventory.tables = [name for name in inventory.tables if directory / name not in companions]
    for cause, files in names_by_error.items():
        if "BIDS list" not in cause and "column names" not in cause:
            others_suffix = f" and {len(files) - 1} more" if len(files) > 1 else ""
            inventory.notes.append(f"Not used: {files[0]}{others_suffix}. {cause}")
    return inventory


def list_files(directory: Path) -> list[str]:
    """List relative file paths, except hidden files and those that gazefold wrote."""
    names: list[str] = []
    for parent, subdirectories, files in os.walk(directory):
        subdirectories[:] = [name for name in subdirectories if not name.startswith((".", "__"))]
        relative_directory = Path(parent).relative_to(directory)
        names += [
            (relative_directory / name).as_posix() for name in files if not name.startswith((".", "~$"))
        ]
        if len(names) > MAX_FILES:
            raise InputError(
                f"{directory} contains over {MAX_FILES:,} files. Pass the directory of one study."
            )
    output_paths = find_output_files(directory / name for name in names)
    return sorted((name for name in names if directory / name not in output_paths), key=get_natural_sort_key)


def _drop_redundant_fixations(file_groups: list[FileGroup], notes: list[str]) -> list[FileGroup]:
    """Drop a vendor's fixation files if its samples are present, since fixations are then detected."""
    trackers_with_samples = {file_group.tracker for file_group in file_groups if file_group.table == "gaze"}
    included_groups = []
    for file_group in file_groups:
        if file_group.table == "fixations" and file_group.tracker in trackers_with_samples:
            notes.append(f"Not used, as there are samples: {file_group.format}.")
        else:
            included_groups.append(file_group)
    return included_groups


def _group_images(inventory: Inventory) -> list[FileGroup]:
    """Classify the images as scanpaths if one pixel value dominates, and otherwise as photographs."""
    names = [name for name in inventory.names if Path(name).suffix.lower() in _IMAGE_SUFFIXES]
    if not names:
        return []
    pixels = read_scanpath_image(inventory.directory / names[len(names) // 2]).ravel()
    if np.bincount(pixels.astype(np.uint8)).max() > 0.6 * pixels.size:
        return [FileGroup("scanpath_images", "scanpath images", names=names)]
    return [FileGroup("faces", "photographs", names=names)]


def sample_trials(file_group: FileGroup, inventory: Inventory) -> None:
    """Read evenly spaced files of the group to obtain their IDs, stimuli and screen geometry."""
    remaining_bytes = _MAX_SAMPLED_BYTES
    is_mapped = "" not in file_group.settings.get("columns", {}).values()
    for index in np.unique(np.linspace(0, len(file_group.names) - 1, _SAMPLED_FILE_COUNT).astype(int)):
        name, path = file_group.names[index], inventory.directory / file_group.names[index]
        file_group.trials[name] = inventory.trials.get(name, [])
        if (
            name not in inventory.trials
            and file_group.table in ("gaze", "fixations")
            and remaining_bytes > 0
            and is_mapped
        ):
            remaining_bytes -= path.stat().st_size
            options = ReadOptions(GazeSource.model_validate({"files": name, **file_group.settings}))
            file = GazeFile(
                MatchedFile(path), options, "samples" if file_group.table == "gaze" else "fixations"
            )
            try:
                file_group.trials[name] = inventory.trials[name] = load_gaze_file(file).trials
            except InputError as error:
                inventory.trials[name] = []
                inventory.notes.append(str(error).replace(str(path), name))
