"""ASD-UANet's speed, on synthetic faces. Weights are untrained, which does not affect the timing.

table    One fold's whole table (two domains, the paper's three networks, two epochs at 64 px), against
         training and scoring the members of each of its twelve ensembles afresh, with the same code.
frozen   One fold of 50 epochs with MobileNetV2 at 224 px, from crops to scores with nothing cached: heads on
         frozen features against full fine-tuning.
scoring  A 1080p JPEG to a probability by three fine-tuned members at full size, the search for the face
         included, in a process that has arrays before.
"""

import sys
import tempfile
from pathlib import Path

from timing import measure_seconds, print_figure, print_ratio

from gazefold._utils.cache import use_temporary_cache
from gazefold.config.study import read_study
from gazefold.evaluation.cross_validation import build_training_set
from gazefold.methods.registry import create_method
from gazefold.methods.uanet.domains import split_domains
from gazefold.methods.uanet.members import MemberTrainer
from gazefold.methods.uanet.voting import list_candidate_ensembles
from gazefold.preprocessing.cohort import load_cohort
from gazefold.preprocessing.loading.photographs import load_faces

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from face_builders import draw_face, write_face_study, write_sheet_and_study


def create_uanet(label="asd-uanet", **settings):
    return create_method(label, {"asd-uanet": {"weights": "untrained"} | settings}, "cpu")


def prepare_fold(method, cohort):
    """Return a training set, and the last two participants as the test set."""
    prepared = {
        participant_id: method.prepare(data)
        for participant_id, data in cohort.recordings.split_by_participant().items()
    }
    return build_training_set(method, prepared, cohort, cohort.participant_ids[:-2]), {
        participant_id: prepared[participant_id] for participant_id in cohort.participant_ids[-2:]
    }


def fit_and_score(method, cohort):
    training, test = prepare_fold(method, cohort)
    return method.predict(method.fit(training, 0), test)


def measure_table(directory):
    cohort = load_cohort(read_study(write_face_study(directory, 14, domains=("a", "b"), cropped=True)))
    method = create_uanet(epochs=2, image_px=64)

    def retrain_ensembles():
        training, test = prepare_fold(method, cohort)
        participants, domains = (
            list(training.prepared.values()),
            {split.domain: split for split in split_domains(training, 0)},
        )
        for ensemble in list_candidate_ensembles(method.settings.members, list(domains)):
            for member in ensemble if len(ensemble) > 1 else ():
                split = domains[member.domain]
                inputs = [participants[index] for index in split.train_indices]
                fitted = MemberTrainer(method.settings, False, "cpu").fit(
                    member, inputs, training.labels[split.train_indices], 0
                )
                for arrays in (*(participants[index] for index in split.validation_indices), *test.values()):
                    fitted.predict_probabilities(arrays)

    elapsed_s = measure_seconds(lambda: fit_and_score(method, cohort), 1)
    print_ratio(
        "The ensemble table",
        elapsed_s,
        "each ensemble afresh",
        measure_seconds(retrain_ensembles, 1, warm_up=False),
        2,
    )


def measure_frozen(directory):
    cohort = load_cohort(read_study(write_face_study(directory, 14, cropped=True)))
    heads, full = (
        create_uanet(label, members="mobilenetv2_100") for label in ("asd-uanet:frozen", "asd-uanet")
    )
    elapsed_s = measure_seconds(lambda: fit_and_score(heads, cohort))
    reference_s = measure_seconds(lambda: fit_and_score(full, cohort), 1, warm_up=False)
    print_ratio("asd-uanet:frozen", elapsed_s, "fine-tuning", reference_s, 20)


def measure_scoring(directory):
    method = create_uanet(epochs=1)
    cohort = load_cohort(read_study(write_face_study(directory, 6, cropped=True)))
    state = method.fit(prepare_fold(method, cohort)[0], 0)
    draw_face(99, size=(1920, 1080)).save(directory / "new.jpg")
    new = read_study(write_sheet_and_study(directory, ["id,group"], '[[faces]]\nfiles = "{participant}.jpg"'))

    def score_photograph():
        with use_temporary_cache():
            method.predict(
                state,
                {"new": method.prepare(load_faces(new, lambda participant_id, _: participant_id).recordings)},
            )

    print_figure("Three members score a 1080p photograph", measure_seconds(score_photograph), "s", 1)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary_directory, use_temporary_cache():
        benchmarks = {"table": measure_table, "frozen": measure_frozen, "scoring": measure_scoring}
        for name, benchmark in benchmarks.items():
            if name in sys.argv[1:] or not sys.argv[1:]:
                benchmark(Path(temporary_directory) / name)
