"""Exports hold what the viewer shows, strokes that are still in the journal included."""

import nibabel as nib
import numpy as np
import pytest

from engine.editing.edits import Edit
from engine.project.session import EditSession
from tests.cohorts import blob_project

CORNER = (slice(13, 16), slice(13, 16), slice(0, 3))


@pytest.mark.parametrize("still_editing", [True, False])
@pytest.mark.parametrize(
    ("command", "file"), [("export-masks", "case00.nii.gz"), ("export-nnunet", "labelsTr/case00.nii.gz")]
)
def test_strokes_in_the_journal_are_exported(cli, tmp_path, command, file, still_editing):
    project = blob_project(tmp_path / "project", 4)
    with EditSession(project, "case00") as session:
        session.editor.apply(Edit(CORNER, np.ones((3, 3, 3), bool), 1))
        session.editor.finish()
        if not still_editing:
            session.release()
        assert cli(command, project.root, tmp_path / "out").code == 0
    assert np.count_nonzero(nib.load(tmp_path / "out" / file).dataobj) == 8**3 + 3**3
