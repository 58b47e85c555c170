"""Lookup of the files of a study's data sources."""

from collections.abc import Callable
from dataclasses import replace

from gazefold.config.sources import FileSource, GazeSource
from gazefold.config.study import Study
from gazefold.io.file_patterns import MatchedFile, find_files

type FileFinder = Callable[[Study, FileSource], list[MatchedFile]]


def find_source_files(study: Study, source: FileSource) -> list[MatchedFile]:
    """Find the files that match the `files` pattern of `source`, and none of its `skip` patterns."""
    files = find_files(study, source.files, source.skip if isinstance(source, GazeSource) else ())
    if source.site is None:
        return files
    return [replace(file, captured={**file.captured, "site": source.site}) for file in files]
