import shutil

import pytest

from engine.project.project import Project
from tests.engine.assist.modelled import modelled_project


@pytest.fixture(scope="session")
def modelled_folder(tmp_path_factory):
    return modelled_project(tmp_path_factory.mktemp("modelled")).root


@pytest.fixture
def project(modelled_folder, tmp_path):
    return Project.open(shutil.copytree(modelled_folder, tmp_path / "project"))
