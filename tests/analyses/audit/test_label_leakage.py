from dataclasses import replace

from builders import build_fixation_cohort, write_study

from gazefold.analyses.audit.label_leakage import find_label_leakage
from gazefold.config.study import read_study
from gazefold.io.participant_sheet import read_participant_sheets


def test_leakage_is_detected_from_missingness_and_values(tmp_path):
    cohort = build_fixation_cohort(10, 10)
    lines = ["id;group;CARS;SRS;Referred by;Height;Name"]
    for index, (participant_id, group, label) in enumerate(
        cohort.participants["participant", "group", "label"].rows()
    ):
        cars, referrer = (f"3{index % 10},5", "Clinic") if label else ("NA", "school")
        srs = f"{40 + 30 * label + index},5"
        lines.append(f"{participant_id};{group};{cars};{srs};{referrer};{100 + index};child {index}")
    study = read_study(write_study(tmp_path, "\n".join(lines)))
    sheet = read_participant_sheets(study, study.participants)
    findings = find_label_leakage(replace(cohort, other_columns=sheet.other_columns))
    mechanisms = {finding.column: finding.mechanism for finding in findings}
    assert mechanisms == {"CARS": "filled", "SRS": "values", "Referred by": "values"}
