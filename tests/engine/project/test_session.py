import numpy as np
import pytest
from hypothesis import given, settings

from engine.core.errors import UserError
from engine.project.review_state import set_state
from engine.project.session import EditSession, OutdatedSession, journal_path, settle_journals
from tests.cohorts import is_ground_truth
from tests.engine.editing.projects import dot, small_project, stored
from tests.engine.editing.random_edits import act, actions, starting_mask

SHUFFLED_AXES = [[0, 0, -2.5, 4], [0.8, 0, 0, 5], [0, -1, 0, 6], [0, 0, 0, 1]]


@pytest.fixture
def project(tmp_path):
    return small_project(tmp_path / "project")


@settings(max_examples=20)
@given(actions)
def test_replaying_the_journal_gives_the_edited_mask(tmp_path_factory, sequence):
    project = small_project(tmp_path_factory.mktemp("project"), affine=SHUFFLED_AXES)
    with EditSession(project, "a") as session:
        for number, action in enumerate(sequence):
            act(session.editor, *action, session.grid)
            if number == 4:
                session.save()  # undo reaches back past a version
    np.testing.assert_array_equal(EditSession(project, "a").editor.voxels, session.editor.voxels)
    settle_journals(project)
    np.testing.assert_array_equal(project.load_mask(project.case("a")).to_ras().voxels, session.editor.voxels)
    assert not journal_path(project, "a").exists()


def test_a_journal_cut_anywhere_in_its_last_stroke_keeps_the_earlier_ones(project):
    path = journal_path(project, "a")
    with EditSession(project, "a") as session:
        dot(session, (0, 0, 0))
        first_end = path.stat().st_size
        dot(session, (1, 0, 0))
    whole = path.read_bytes()
    for torn in (*(whole[:end] for end in range(first_end, len(whole), 5)), whole[:first_end] + bytes(200)):
        path.write_bytes(torn)
        assert EditSession(project, "a").editor.voxels[:3, 0, 0].tolist() == [5, 0, 0]
    with EditSession(project, "a") as session:
        dot(session, (2, 0, 0))
    assert EditSession(project, "a").editor.voxels[:3, 0, 0].tolist() == [5, 0, 5]


def test_a_full_disk_is_said_at_once_and_loses_no_finished_stroke(project):
    """The system's limit on file size stands in for the disk: it too cuts a write off halfway."""
    resource = pytest.importorskip("resource")
    unlimited = resource.getrlimit(resource.RLIMIT_FSIZE)
    with EditSession(project, "a") as session:
        dot(session, (0, 0, 0))
        room_bytes = journal_path(project, "a").stat().st_size + 10
        resource.setrlimit(resource.RLIMIT_FSIZE, (room_bytes, unlimited[1]))
        try:
            for attempt in (lambda: dot(session, (1, 0, 0)), session.editor.undo, session.save):
                with pytest.raises(UserError, match="disk has room"):
                    attempt()
            reopened = EditSession(project, "a")
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, unlimited)
        assert (
            reopened.editor.voxels[:3, 0, 0].tolist() == session.editor.voxels[:3, 0, 0].tolist() == [5, 0, 0]
        )
        dot(session, (2, 0, 0))
    settle_journals(project)
    assert stored(project)[:3, 0, 0].tolist() == [5, 0, 5]


def test_two_sessions_cannot_overwrite_each_other(project):
    first, second = EditSession(project, "a"), EditSession(project, "a")
    dot(first, (0, 0, 0))
    with pytest.raises(UserError, match="another window"):
        dot(second, (1, 0, 0))
    first.save()
    with pytest.raises(OutdatedSession):
        dot(second, (1, 0, 0))
    with EditSession(project, "a") as again:
        dot(again, (1, 0, 0))
        again.save()
    with pytest.raises(OutdatedSession):
        first.editor.undo()
    assert stored(project)[:2, 0, 0].tolist() == [5, 5]


def test_a_session_opened_before_another_was_killed_must_open_again(project):
    waiting = EditSession(project, "a")
    with EditSession(project, "a") as killed:
        dot(killed, (0, 0, 0))
    with pytest.raises(OutdatedSession):
        waiting.claim()


def test_a_study_gets_a_live_windows_strokes_without_disturbing_it(project):
    with EditSession(project, "a") as live:
        dot(live, (0, 0, 0))
        settle_journals(project)
        settle_journals(project)
        assert stored(project)[0, 0, 0] == 5
        assert len(project.case("a").versions) == 2
        live.editor.undo()
        live.save()
    np.testing.assert_array_equal(stored(project), starting_mask())


def test_approval_covers_journaled_strokes_and_a_later_edit_takes_it_back(project):
    with EditSession(project, "a") as killed:
        dot(killed, (0, 0, 0))
    set_state(project, "a", "approved")
    settle_journals(project)
    assert (project.case("a").state, stored(project)[0, 0, 0]) == ("approved", 5)
    with EditSession(project, "a") as session:
        dot(session, (1, 0, 0))
        session.save()
    assert project.case("a").state == "edited"


def test_strokes_that_cancel_out_give_a_case_no_empty_mask(tmp_path):
    project = small_project(tmp_path / "project", masked=False)
    with EditSession(project, "a") as session:
        dot(session, (0, 0, 0))
        session.editor.undo()
        session.save()
    assert not is_ground_truth(project.case("a"))


def test_restoring_adds_a_version_equal_to_the_old_one(project):
    with EditSession(project, "a") as session:
        dot(session, (0, 0, 0), label=300)
        session.editor.locked = frozenset({300})
        session.restore(1)
    first, edited, restored = project.case("a").versions
    assert restored.digest == first.digest != edited.digest


def test_editing_time_leaves_out_pauses_and_survives_a_kill(project):
    with EditSession(project, "a") as killed:
        for now_s in (100, 110, 125, 900, 905):
            killed.note_activity(now_s)
        dot(killed, (0, 0, 0))
    settle_journals(project)
    assert project.case("a").editing_seconds == 10 + 15 + 5
