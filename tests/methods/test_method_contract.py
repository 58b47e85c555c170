"""The contract of every registered method."""

import json

import numpy as np
import pytest
from builders import create_quick_method
from face_builders import write_face_study

from gazefold.config.study import read_study
from gazefold.evaluation.cross_validation import build_training_set
from gazefold.methods.base import MAIN_OUTPUT
from gazefold.methods.fitting import State
from gazefold.methods.preparation import prepare_participants
from gazefold.methods.registry import list_method_names
from gazefold.preprocessing.cohort import load_cohort


@pytest.mark.parametrize("name", list_method_names())
def test_method_satisfies_contract(name, small_cohort, tmp_path):
    method = create_quick_method(name)
    if method.lacks(small_cohort.recordings) == "photographs of faces":
        small_cohort = load_cohort(read_study(write_face_study(tmp_path, cropped=True)))
    by_class = [small_cohort.participants.filter(label=label)["participant"].to_list() for label in (0, 1)]
    train_ids, test_ids = by_class[0][:4] + by_class[1][:4], [by_class[0][4], by_class[1][4]]
    recordings = small_cohort.recordings.select_participants(train_ids + test_ids)
    assert method.lacks(recordings) is None
    prepared, unscorable = prepare_participants(method, recordings)
    assert not unscorable
    training = build_training_set(method, prepared, small_cohort, train_ids)
    held_out = {participant_id: prepared[participant_id] for participant_id in test_ids}
    state = method.fit(training, seed=1)

    rows = method.predict(state, held_out)
    assert rows.columns[:5] == ["participant", "sample", "stimulus", "output", "probability"]
    assert set(rows.filter(output=MAIN_OUTPUT)["participant"]) == set(test_ids)
    assert rows["probability"].is_between(0, 1).all()
    assert all("participant" in table for table in method.explain(state, held_out).values())

    single = method.predict(state, {test_ids[1]: prepared[test_ids[1]]})
    np.testing.assert_allclose(
        single["probability"], rows.filter(participant=test_ids[1])["probability"], atol=1e-4
    )
    refitted = method.predict(method.fit(training, seed=1), held_out)
    np.testing.assert_allclose(refitted["probability"], rows["probability"], atol=1e-6)

    values_json = json.dumps(state.values, allow_nan=False)
    assert not any(participant_id in values_json for participant_id in train_ids)
    assert all(array.dtype.kind in "biuf" for array in state.arrays.values())
    np.savez(tmp_path / "state.npz", **state.arrays)
    with np.load(tmp_path / "state.npz") as arrays:
        restored = State(dict(arrays), json.loads(values_json))
    np.testing.assert_array_equal(
        create_quick_method(name).predict(restored, held_out)["probability"], rows["probability"]
    )
