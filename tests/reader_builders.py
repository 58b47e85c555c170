"""Helpers that read exports without preprocessing."""

from gazefold.config.sources import GazeSource
from gazefold.io.file_patterns import MatchedFile
from gazefold.io.raw_recording import ReadOptions
from gazefold.preprocessing.loading.gaze import GazeFile, load_gaze


def read_files(*paths, kind="samples", **settings):
    source = GazeSource(files="", **settings)
    return load_gaze(
        [GazeFile(MatchedFile(path), ReadOptions(source, source.screen), kind) for path in paths]
    )


def format_tsv(*lines):
    """Join `lines`, replacing each `|` with a tab."""
    return "".join(line.replace("|", "\t") + "\n" for line in lines)


def get_exclusion_counts(result):
    return {exclusion.reason: exclusion.count for exclusion in result.exclusions}


def get_positions(result):
    return result.recordings.samples["x_px", "y_px"].rows()
