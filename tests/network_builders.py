"""The neural methods, and a small training set for each."""

from face_builders import write_face_study

from gazefold.config.study import read_study
from gazefold.evaluation.cross_validation import build_training_set
from gazefold.methods.preparation import prepare_participants
from gazefold.preprocessing.cohort import load_cohort

COUNTERPART_NAMES = (
    "informer",
    "crossformer",
    "timesnet",
    "mptsnet",
    "xpatch",
    "emmixformer",
    "medspaformer",
)
NETWORK_LABELS = (
    *("glcf-net", "glcf-net:no-gate", "glcf-net:rotation", "vit-b16", "resnet50"),
    *("aoi-net", "aoi-net:stimulus", "aoi-net:knn-2", "aoi-net:dynamic-edges", "aoi-net:transformer"),
    *COUNTERPART_NAMES,
    *("asd-uanet", "asd-uanet:frozen"),
)


def build_network_training_set(method, gaze_cohort, face_directory):
    """Prepare four participants per class, from `gaze_cohort` or, if `method` needs them, from faces."""
    cohort = gaze_cohort
    if method.lacks(cohort.recordings):
        cohort = load_cohort(read_study(write_face_study(face_directory, participant_count=8, cropped=True)))
    participant_ids = cohort.participants.group_by("label").head(4)["participant"].to_list()
    prepared, _ = prepare_participants(method, cohort.recordings.select_participants(participant_ids))
    return build_training_set(method, prepared, cohort, participant_ids)
