"""The manual's commands and examples run, and its links resolve."""

import re
import tomllib
from pathlib import Path

import polars as pl
import pytest
import typer
from manual_examples import run_examples

import gazefold
from gazefold.cli import app

ROOT = Path(__file__).parents[1]
README = ROOT / "README.md"
DOCS = ROOT / "docs"
PAGES = [README, ROOT / "CHANGELOG.md", ROOT / "CONTRIBUTING.md", *sorted(DOCS.rglob("*.md"))]


@pytest.fixture
def working_directory(tmp_path, monkeypatch):
    (working_directory := tmp_path / "données de l'été").mkdir()
    monkeypatch.chdir(working_directory)
    return working_directory


def test_the_tutorial_ends_in_a_report(working_directory):
    run_examples(DOCS / "tutorial.md")
    assert (working_directory / "checks" / "check.html").exists()
    scores = pl.read_csv(working_directory / "results" / "predictions.csv").filter(method="auto")
    assert scores.height == 24
    assert scores.select(pl.corr("label", "probability")).item() > 0.5
    assert pl.read_csv(working_directory / "aois.csv")["participant"].n_unique() == 24


def test_the_python_examples_run(working_directory):
    assert list(run_examples(DOCS / "python.md")["results"].figures["methods"]) == ["auto", "svm"]
    assert pl.read_csv(working_directory / "results" / "predictions.csv")["method"][0] == "duration"


def test_the_readme_commands_end_in_a_report(working_directory):
    simulation = gazefold.Simulation(cases=6, controls=6, stimuli=2, trial_ms=2000)
    gazefold.simulate_study("my study", simulation).unlink()
    run_examples(README)
    assert (working_directory / "results" / "report.html").exists()


def test_ci_runs_the_installation_commands_of_the_readme():
    commands = re.findall(r"(?m)^python3.*", README.read_text(encoding="utf-8"))
    assert len(commands) == 2
    assert set(commands) <= set((ROOT / ".ci" / "run").read_text(encoding="utf-8").splitlines())


def test_toml_examples_are_valid_study_settings():
    text = "".join(page.read_text(encoding="utf-8") for page in PAGES)
    examples = re.findall(r"```toml\n(.*?)```", text, re.DOTALL)
    assert examples
    for code in examples:
        settings = tomllib.loads(code)
        settings.pop("project", None)  # a plugin's pyproject.toml
        gazefold.Study.model_validate(settings)


def test_every_page_is_in_the_navigation():
    listed = re.findall(r"[\w/-]+\.md", (ROOT / "mkdocs.yml").read_text(encoding="utf-8"))
    assert sorted(listed) == sorted(page.relative_to(DOCS).as_posix() for page in DOCS.rglob("*.md"))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_commands_and_options_exist(page):
    text = page.read_text(encoding="utf-8")
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
    commands = typer.main.get_command(app).commands
    code = "\n".join(re.findall(r"```.*?```|`[^`\n]+`", text, re.DOTALL))
    for name, rest in re.findall(r"(?m)(?:^|`)gazefold ([a-z]+)\b([^`\n]*)", code):
        options = {option for parameter in commands[name].params for option in parameter.opts}
        assert set(re.findall(r"(?<= )--?[a-z][\w-]*", rest)) <= options | {"--help"}, (name, rest)
