import json
import shutil
import subprocess
import sys

import pytest
from builders import create_quick_method
from face_builders import write_face_study

from gazefold.config.study import read_study
from gazefold.evaluation.pooling import pool_samples
from gazefold.methods.preparation import prepare_participants
from gazefold.methods.registry import list_method_names
from gazefold.persistence.model_file import load_model, save_model
from gazefold.persistence.training import fit_model
from gazefold.preprocessing.cohort import load_cohort

SCORING_SCRIPT = """
import json, sys
from gazefold.workflows.predict import score_participant
from gazefold.persistence.model_file import load_model
scores = [score_participant(load_model(model, "cpu"), [file]) for model, file in json.loads(sys.argv[1])]
print(json.dumps([[s.probability, s.refusals, len(s.reasons_html)] for s in scores]))
"""


def test_saved_model_reproduces_probability_in_new_process(small_cohort, model_file, tmp_path):
    faces = load_cohort(read_study(write_face_study(tmp_path, participant_count=10, cropped=True)))
    card, expected, jobs = load_model(model_file).card, {}, []
    for name in list_method_names():
        method = create_quick_method(name)
        cohort = faces if method.lacks(small_cohort.recordings) else small_cohort
        by_class = [cohort.participants.filter(label=label)["participant"].to_list() for label in (0, 1)]
        held_out_id, training_ids = by_class[0][4], by_class[0][:4] + by_class[1][:4]
        model = fit_model(
            method,
            cohort.exclude_participants(
                {
                    participant_id: "held out"
                    for participant_id in cohort.participant_ids
                    if participant_id not in training_ids
                }
            ),
            card,
            1,
        )
        save_model(model, tmp_path / name)

        recordings = cohort.recordings.select_participants([held_out_id])
        rows = method.predict(model.state, prepare_participants(method, recordings)[0])
        expected[name] = pool_samples(rows)["probability"].item()
        file = (recordings.faces if recordings.trials is None else recordings.trials)["file"][0]
        jobs.append([str(tmp_path / name), shutil.copy(file, tmp_path)])

    process = subprocess.run(
        [sys.executable, "-c", SCORING_SCRIPT, json.dumps(jobs)], capture_output=True, text=True
    )
    assert process.returncode == 0, process.stderr
    for name, (probability, refusals, explanation_length) in zip(
        expected, json.loads(process.stdout), strict=True
    ):
        assert (name, refusals, probability) == (name, [], pytest.approx(expected[name], abs=1e-5))
        assert explanation_length > 0, name
