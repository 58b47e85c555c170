"""The `analyze` command, as its tutorial uses it."""

import re
from contextlib import chdir
from html import unescape
from pathlib import Path

import docx
import polars as pl
import pytest
from manual_examples import run_examples
from PIL import Image

import gazefold
from gazefold.report.blocks import Heading, Table, build_block_section
from gazefold.report.word import write_word_document

TUTORIAL = Path(__file__).parents[2] / "docs" / "analyses-tutorial.md"


@pytest.fixture(scope="module")
def tutorial_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("tutorial")
    with chdir(directory):
        run_examples(TUTORIAL, "faces/study.toml")
    return directory


def test_tutorial_finds_the_simulated_effect(tutorial_directory):
    tests = pl.read_csv(tutorial_directory / "paper" / "tests.csv")
    assert tests.columns == [
        "analysis",
        "term",
        "estimate",
        "low",
        "high",
        "statistic",
        "df",
        "p",
        "p_adjusted",
    ]
    assert tests["term"].to_list() == ["group (ASD - TD)", "group (ASD - TD)", "split-half"]
    assert tests["high"][0] < 0
    assert pl.read_csv(tutorial_directory / "paper/eyes-over-time/bins.csv").columns == [
        "time_ms",
        "estimate",
        "t",
    ]


def test_report_and_word_file_have_the_tables_and_figures(tutorial_directory):
    output = tutorial_directory / "paper"
    document, html = docx.Document(output / "report.docx"), (output / "report.html").read_text("utf-8")
    text = "\n".join(paragraph.text for paragraph in document.paragraphs)
    for phrase in ("edges are not estimates", "80% power", "Holm's procedure", "Robustness"):
        assert phrase in text
        assert phrase.replace("'", "&#39;") in html
    assert [cell.text for cell in document.tables[0].rows[1].cells] == ["Participants", "10", "10"]
    assert len(document.inline_shapes) == len(list(output.glob("figures/*.svg"))) == 7
    with Image.open(output / "figures" / "heat-map-1.png") as image:
        assert image.info["dpi"] == pytest.approx((300, 300), abs=0.1)


def test_references_are_exactly_the_works_that_the_methods_cite(tutorial_directory):
    output = tutorial_directory / "paper"
    paragraphs = [paragraph.text for paragraph in docx.Document(output / "report.docx").paragraphs]
    references = paragraphs[paragraphs.index("References") + 1 :]
    # The tutorial has no retest and no time course with covariates, so Shrout and Hemerik are not cited.
    first_authors = [reference.partition(",")[0] for reference in references]
    assert first_authors == ["Holm", "Maris", "Pustejovsky", "Satterthwaite"]
    html = unescape((output / "report.html").read_text("utf-8"))
    assert all(reference in html for reference in references)
    assert all(f"({author}" in html for author in first_authors)


def test_long_format_tables_agree_with_each_other(tutorial_directory):
    trials, participants, aois, bins = (
        pl.read_csv(tutorial_directory / "paper" / f"{name}.csv")
        for name in ("eyes/trials", "eyes/participants", "trial_aois", "eyes-over-time/trial_bins")
    )
    assert all({"group", "age", "sex", "stimulus"} <= set(table.columns) for table in (trials, aois, bins))
    expected = pytest.approx(trials["value"].to_list())
    assert aois.filter(aoi="eyes")["aoi_share"].to_list() == expected
    pooled = bins.group_by("participant", "trial", maintain_order=True).agg(
        pl.col("value").dot("weight") / pl.sum("weight")
    )
    assert pooled["value"].to_list() == expected
    means = trials.group_by("participant", maintain_order=True).agg(pl.mean("value"))
    assert participants["value"].to_list() == pytest.approx(means["value"].to_list())


def test_the_example_of_init_is_valid_when_uncommented(tutorial_directory):
    proposal, _ = (tutorial_directory / "faces" / "study.toml").read_text("utf-8").split("\n[[analyses]]", 1)
    start = proposal.index("# [[analyses]]")
    path = tutorial_directory / "faces" / "example.toml"
    path.write_text(proposal[:start] + re.sub(r"(?m)^# (?=\[|\w+ = )", "", proposal[start:]), "utf-8")
    results = gazefold.analyze_cohort(gazefold.load_cohort(gazefold.read_study(path)))
    assert results.tests["term"].to_list() == ["group (ASD - TD)"]


def test_an_unknown_measure_is_refused_before_the_data_are_read(tmp_path):
    (tmp_path / "study.toml").write_text('[[gaze]]\nfiles = "absent/*"\n')
    with pytest.raises(gazefold.InputError, match='Did you mean "dwell_ms"'):
        gazefold.analyze(tmp_path, tmp_path / "out", analyses=[{"name": "a", "measure": "dwel_ms"}])
    assert not (tmp_path / "out").exists()


def test_markup_in_names_stays_text(tmp_path):
    name = "<b>&\x07{{ x }}"
    blocks = [Heading(name), Table(name, [name], [[name]])]
    assert "<b>" not in build_block_section(blocks).render_html()
    document = docx.Document(write_word_document(name, blocks, tmp_path))
    assert document.tables[0].cell(1, 0).text == "<b>& {{ x }}"
