"""Loading of all the files that a study names."""

import logging

from gazefold.config.study import Study
from gazefold.exceptions import InputError
from gazefold.io.participant_sheet import read_participant_sheets
from gazefold.preprocessing.loading.gaze import SampleSpill, find_gaze_files, load_gaze
from gazefold.preprocessing.loading.images import load_scanpath_images
from gazefold.preprocessing.loading.measures import load_measures
from gazefold.preprocessing.loading.participant_ids import IdNormalizer, ParticipantIndex, qualify_file_id
from gazefold.preprocessing.loading.photographs import load_faces
from gazefold.preprocessing.loading.sources import FileFinder, find_source_files
from gazefold.preprocessing.result import PreprocessingResult

_logger = logging.getLogger(__name__)


def load_study_data(
    study: Study,
    *,
    as_written: bool = False,
    file_finder: FileFinder = find_source_files,
    spill: SampleSpill | None = None,
) -> PreprocessingResult:
    """Read a study's participant sheet, exports and images, without preprocessing them.

    Parameters
    ----------
    study : Study
        The study, as `read_study` returns it.
    as_written : bool, default False
        Whether to keep the coordinates as exported.
    file_finder : callable, optional
        Takes the study and one of its sources, and returns the files of that source. By default, the
        source's `files` pattern is matched relative to the study file.
    spill : SampleSpill, optional
        Receives the gaze samples, which the result then lacks.

    Returns
    -------
    PreprocessingResult
        The raw recordings, with participant IDs spelled as in the sheet.

    Raises
    ------
    InputError
        If a file cannot be read, or the study names no data.
    """
    data = PreprocessingResult()
    normalize_id: IdNormalizer = qualify_file_id
    if study.participants:
        sheet = read_participant_sheets(study, study.participants)
        data = PreprocessingResult(checksums=sheet.checksums, sheet=sheet)
        normalize_id = ParticipantIndex(study, sheet).normalize_id
    data = data.merge_result(load_gaze(find_gaze_files(study, as_written, file_finder), normalize_id, spill))
    data = data.merge_result(load_scanpath_images(study, normalize_id, file_finder))
    data = data.merge_result(load_faces(study, normalize_id, file_finder))
    data = data.merge_result(load_measures(study, normalize_id, file_finder))
    if not data.recordings.get_tables():
        raise InputError(
            f"{study.path} names no data. "
            "Add [[gaze]], [[fixations]], [[scanpath_images]], [[faces]] or [[measures]]."
        )
    _logger.info("Read %d files of %s", len(data.checksums), study.title)
    return data
