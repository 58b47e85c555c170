"""An open study: its file, and the data and the command that belong to it."""

import threading
from pathlib import Path

from gazefold.config.study import STUDY_FILE_NAME, Study, read_study
from gazefold.exceptions import InputError
from gazefold.workbench.command_run import CommandRun
from gazefold.workbench.study_data import StudyData, select_preprocessing_settings
from gazefold.workbench.study_document import StudyDocument


class Workspace:
    """The study at `path`, a study file or a directory that may not have one yet."""

    def __init__(self, path: Path) -> None:
        path = path.expanduser().absolute()
        if not path.is_dir() and not (path.is_file() and path.suffix.lower() == ".toml"):
            raise InputError(f"{path} is neither a directory nor a study file.")
        self.document = StudyDocument(path / STUDY_FILE_NAME if path.is_dir() else path)
        self.directory = self.document.path.parent
        # What `init` reported, if it ran in this process.
        self.findings: list[str] = []
        self.run: CommandRun | None = None
        self.run_lock = threading.Lock()
        self._data: StudyData | None = None
        self._data_lock = threading.Lock()

    def read_study(self) -> Study:
        return read_study(self.document.path)

    def load_data(self, study: Study) -> StudyData:
        """Return the recordings, which are loaded again only if a setting of `study` changes them."""
        settings = select_preprocessing_settings(study)
        with self._data_lock:
            if self._data is None or self._data.settings != settings:
                self._data = None  # frees the tables before the new ones are read
                self._data = StudyData(settings)
            return self._data

    def discard_data(self) -> None:
        with self._data_lock:
            self._data = None
