import re
import shutil

import polars as pl

import gazefold


def test_report_contains_every_audit_section(small_study, tmp_path):
    study_directory = shutil.copytree(small_study.parent, tmp_path / "copy")
    pl.read_csv(study_directory / "participants.csv").with_columns(
        pl.Series("center", ["<i>north", "south"] * 10),
        pl.Series("ethnicity", ["a", "b", None, "b"] * 5),
        pl.when(group="ASD").then(7).alias("<b>ADOS"),
    ).write_csv(study_directory / "participants.csv")
    study = (study_directory / "study.toml").read_text(encoding="utf-8")
    study = study.replace('sex = "sex"', 'sex = "sex"\nsite = "center"\ncovariates = "ethnicity"')
    audit = '\n[audit]\nprevalence = "1 in 5"\nspecificity = 0.8\npermutations = 19\nleaky_split = true\n'
    (study_directory / "study.toml").write_text(study + audit, encoding="utf-8")
    results = gazefold.run(study_directory, "features", tmp_path / "out", repeats=1)

    confounds = (
        "demographics",
        "data-loss",
        "data-amount",
        "stimulus-set",
        "site",
        "gaps",
        "calibration",
        "all",
    )
    row_counts = dict(results.predictions["method"].value_counts().rows())
    assert row_counts == dict.fromkeys(["features", *(f"confound:{name}" for name in confounds)], 20)
    html = results.report.read_text(encoding="utf-8")
    for text in (
        "1 in 5",
        "1 in 31",
        "1 in 100",
        "&lt;b&gt;ADOS",
        "&lt;i&gt;north",
        "Ethnicity",
        "leaky split",
    ):
        assert text in html
    assert "<b>" not in html and "<i>" not in html
    assert html.index("separates ASD from TD") < html.index("<h2")
    assert set(re.findall(r'href="#(.+?)"', html)) <= set(re.findall(r'id="(.+?)"', html))

    assert 'href="#definitions"' in html and "details::details-content" in html
    write_up = html[html.index('id="methods"') : html.index('id="tripod"')]
    assert "60 Hz" in write_up and "Spisak, T. (2022)" in write_up
    assert "scanpath image" not in write_up and "McNemar" not in write_up
