import numpy as np
import pytest
from hypothesis import given

from engine.editing.editor import MaskEditor
from engine.editing.edits import Edit, whole
from tests.engine.editing.random_edits import act, actions, starting_mask


def counted(mask):
    values, counts = np.unique(mask[mask > 0], return_counts=True)
    return dict(zip(values.tolist(), counts.tolist(), strict=True))


def new_editor(**options):
    return MaskEditor(starting_mask(), counted(starting_mask()), **options)


def everywhere(editor, value):
    return Edit(whole(editor.voxels.shape), np.ones(editor.voxels.shape, bool), value)


@given(actions)
def test_any_edits_undone_restore_the_mask_and_redone_restore_the_edits(sequence):
    editor = new_editor()
    for action in sequence:
        act(editor, *action)
        assert editor.voxels_by_label == counted(editor.voxels)
    edited, steps = editor.voxels.copy(), 0
    while editor.undo():
        steps += 1
    np.testing.assert_array_equal(editor.voxels, starting_mask())
    assert editor.voxels_by_label == counted(starting_mask())
    for _ in range(steps):
        editor.redo()
    np.testing.assert_array_equal(editor.voxels, edited)


@given(actions)
def test_no_tool_changes_a_locked_label(sequence):
    editor = new_editor()
    editor.locked = frozenset({2})
    for action in sequence:
        act(editor, *action)
    np.testing.assert_array_equal(editor.voxels == 2, starting_mask() == 2)


def test_a_label_above_255_widens_the_mask():
    editor = new_editor()
    editor.apply(everywhere(editor, 65535))
    assert editor.voxels_by_label == {65535: 14 * 12 * 9}
    assert (editor.voxels == 65535).all()


def test_an_aborted_stroke_leaves_no_trace():
    editor = new_editor()
    editor.apply(everywhere(editor, 3))
    editor.apply(everywhere(editor, 0))
    editor.abort()
    np.testing.assert_array_equal(editor.voxels, starting_mask())
    assert editor.finish() is None
    assert not editor.can_undo


def test_history_is_capped_in_bytes_and_keeps_the_newest_steps():
    editor = new_editor(history_limit_bytes=10_000)
    noise = np.random.default_rng(0).integers(0, 256, (20, *editor.voxels.shape), np.uint8)
    for values in noise:
        editor.apply(everywhere(editor, values))
        editor.finish()
        assert editor.history_bytes <= 10_000
    while editor.undo():
        pass
    # Noise does not compress: a step holds 2 x 1,512 bytes, so with its overhead two fit.
    np.testing.assert_array_equal(editor.voxels, noise[-3])


def test_a_stroke_that_cannot_be_recorded_is_taken_back_and_can_be_redone():
    failures = [OSError("full")]

    def record(block):
        if failures:
            raise failures.pop()

    editor = new_editor(record=record)
    editor.apply(everywhere(editor, 3))
    with pytest.raises(OSError, match="full"):
        editor.finish()
    np.testing.assert_array_equal(editor.voxels, starting_mask())
    editor.redo()
    assert (editor.voxels == 3).all()
