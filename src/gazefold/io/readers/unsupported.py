"""Error messages for vendor files without gaze data, naming the export to use instead."""

from collections.abc import Collection

from gazefold.exceptions import InputError
from gazefold.io.raw_recording import RecordingKind
from gazefold.io.readers.eyes import find_gaze_eyes
from gazefold.io.source_file import HDF5_MAGIC, SourceFile
from gazefold.io.table import iter_tables

_PRO_LAB_ADVICE = (
    'In Tobii Pro Lab choose Analyze > Data Export, and include the "Gaze point" and "Validity" columns.'
)
_STUDIO_ADVICE = (
    'In Tobii Studio choose Data Export, and include "RecordingTimestamp" and the "GazePoint" columns.'
)
_BEGAZE_ADVICE = (
    'In BeGaze choose Export > Metrics Export, and the "Raw Data" template with "Point of Regard".'
)
_DATA_VIEWER_ADVICE = (
    "In Data Viewer choose Analysis > Reports > Sample Report, with TIMESTAMP and the GAZE_X and GAZE_Y "
    "columns, or a Fixation Report with CURRENT_FIX_X, CURRENT_FIX_Y and CURRENT_FIX_DURATION."
)
_GAZEPOINT_ADVICE = 'In Gazepoint Analysis choose Export, and use the files that end in "_all_gaze.csv".'
_EDAT = ("E-Prime's file of responses", 'Use the file that ends in ".gazedata".')
_IDF_ADVICE = 'Convert it with the IDF Converter, with "Gaze Position" ticked.'

# Entries are (patterns for `find_column`, joined by "&" if all must match, format description, advice).
_FORMATS_BY_HEADER = (
    (
        "SourceStimuliName|SlideEvent|StimuliBlock",
        "an iMotions export without gaze positions",
        "In iMotions choose Export > Sensor Data, and include the eye tracker's raw data.",
    ),
    (
        "trial_type&time_elapsed",
        "a jsPsych file without WebGazer data",
        "Add the WebGazer extension to each trial that should record gaze.",
    ),
    (
        "section id|pupil_timestamp|world_timestamp|start_frame_index",
        "a Pupil Labs file without gaze samples",
        'Use "gaze.csv" of a Marker Mapper export (Neon), or "gaze_positions_on_surface_NAME.csv" (Core).',
    ),
    (
        "Participant Private ID",
        "Gorilla's table of responses",
        'Download the uploaded files too, and use those whose names contain "eyetracking_collection".',
    ),
    (
        "Toi|Total_duration_of_*fixations*|Number_of_*fixations*|Time_to_first_*fixation*",
        "a Tobii Pro Lab metrics export",
        _PRO_LAB_ADVICE,
    ),
    (
        "Recording name|Eye movement type|StudioProjectName|GazeEventType|RecordingTimestamp*",
        "a Tobii export without gaze points or their times",
        f"{_PRO_LAB_ADVICE} {_STUDIO_ADVICE}",
    ),
    (
        "RECORDING_SESSION_LABEL|IA_DWELL_TIME|CURRENT_SAC_*|CURRENT_FIX_*|CURRENT_MSG_*",
        "an EyeLink Data Viewer report without gaze positions or their times",
        _DATA_VIEWER_ADVICE,
    ),
    (
        "RecordingTime [ms]|Net Dwell Time*|Event Duration [ms]|Tracking Ratio [%]|Entry Time [ms]",
        "an SMI BeGaze export without gaze positions or their times",
        _BEGAZE_ADVICE,
    ),
    (
        "L Raw X [px]|R Raw X [px]|L Dia X [px]|R Dia X [px]",
        "an SMI iView export without gaze positions",
        _IDF_ADVICE,
    ),
    (
        "Ave Time to 1st View*|Time to 1st View*|Time Viewed (sec)|MEDIA_ID",
        "a Gazepoint summary",
        _GAZEPOINT_ADVICE,
    ),
)
_FORMATS_BY_SUFFIX = {
    ".edf": (
        "not an EyeLink file, although its name ends in .edf",
        "It may be damaged, or be an EEG recording.",
    ),
    ".edat2": _EDAT,
    ".edat3": _EDAT,
    ".pldata": ("a Pupil Core recording", "Export it with Pupil Player and its Surface Tracker."),
    ".psydat": ("PsychoPy's file of responses", 'Use the ioHub file, which ends in ".hdf5".'),
    ".idf": ("SMI's binary file", _IDF_ADVICE),
    "_physioevents.tsv.gz": (
        "a BIDS list of events",
        'Give the file that ends in "_physio.tsv.gz", which is read with it.',
    ),
    "_events.tsv": (
        "a BIDS list of events",
        'Give the file that ends in "_physio.tsv.gz", which is read with it.',
    ),
    ".json": (
        "a sidecar or another JSON file",
        'For BIDS, give the file that ends in "_physio.tsv.gz". A jsPsych file needs "webgazer_data".',
    ),
}


def describe_unsupported_export(file: SourceFile) -> InputError | None:
    """Return the error for a known vendor format that contains no gaze data, or None for other files."""
    if (match := _identify_format(file)) is None:
        return None
    description, advice = match
    return InputError(f"{file.path} is {description}, from which no gaze can be read. {advice}")


def make_unsupported_error(file: SourceFile, roles: Collection[str], kind: RecordingKind) -> InputError:
    """Return the error for a file that no reader detects, and whose configured `roles` do not suffice."""
    if error := describe_unsupported_export(file):
        return error
    if not any(page.utf8.strip() for page in file.pages):
        return InputError(f"{file.path} is empty.")
    time_role = "time" if kind == "samples" else "duration"
    advice = f'Name its columns in the study file: columns = {{ {time_role} = "...", x = "...", y = "..." }}.'
    if kind == "samples" and find_gaze_eyes(roles):
        advice += " If it has no time column, state its sampling rate, as in rate_hz = 60."
    return InputError(f"{file.path} is not in a format that gazefold recognises. {advice}")


def _identify_format(file: SourceFile) -> tuple[str, str] | None:
    if file.magic.startswith(HDF5_MAGIC):
        return (
            "an HDF5 file that ioHub did not write",
            "Save its gaze table as CSV or TSV; Titta's is read as it is.",
        )
    for suffix, match in _FORMATS_BY_SUFFIX.items():
        if file.path.name.casefold().endswith(suffix):
            return match
    if any(b"\0\0" in page.utf8[:4096] for page in file.pages):
        return "a binary file", "Export the recording as text from the software that wrote it."
    for table in iter_tables(file):
        if table.separator == " " or not table.is_header:
            continue
        for header_patterns, description, advice in _FORMATS_BY_HEADER:
            if table.has_columns(*header_patterns.split("&")):
                return description, advice
    return None
