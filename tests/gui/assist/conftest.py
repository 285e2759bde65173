from tests.engine.assist.conftest import modelled_folder, project
from tests.gui.viewer.conftest import open_viewer

__all__ = ["modelled_folder", "open_viewer", "project"]
