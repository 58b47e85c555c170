"""Execution of the examples on a page of the manual."""

import re
import shlex
from pathlib import Path

from typer.testing import CliRunner

from gazefold.cli import app


def run_examples(page, study_file=None):
    """Run a page's Python blocks and gazefold commands in order, and return the Python namespace.

    TOML blocks are appended to `study_file`, if it is given. `.ci/run` runs the installation commands.
    """
    namespace = {"__name__": "manual"}
    for language, code in re.findall(r"```(\w*)\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL):
        if language == "python":
            exec(code, namespace)
        elif language == "toml" and study_file:
            with Path(study_file).open("a", encoding="utf-8") as file:
                file.write(code)
        elif language == "sh":
            for line in code.splitlines():
                program, *arguments = shlex.split(line, comments=True)
                if not program.startswith("python3"):
                    assert Path(program).name == "gazefold", line
                    result = CliRunner().invoke(app, arguments, catch_exceptions=False)
                    assert result.exit_code == 0, result.output
    return namespace
