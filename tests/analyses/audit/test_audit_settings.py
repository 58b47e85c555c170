import pytest
from builders import write_study

from gazefold import InputError
from gazefold.config.study import read_study


@pytest.mark.parametrize("text", ["0.02", '"2%"', '"1 in 50"', '["1/50"]'])
def test_prevalence_accepts_common_notations(tmp_path, text):
    study = read_study(write_study(tmp_path, "", data=f"[audit]\nprevalence = {text}"))
    assert study.audit.prevalence == [0.02]


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("prevalence = 31", "less than 1"),
        ("permutations = 10", "at least 19"),
        ('confounds = "IQ"', "covariates"),
    ],
)
def test_invalid_setting_error_names_constraint(tmp_path, setting, message):
    with pytest.raises(InputError, match=message):
        read_study(write_study(tmp_path, "", data=f"[audit]\n{setting}"))
