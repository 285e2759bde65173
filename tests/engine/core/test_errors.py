import pickle

from engine.core.errors import DAMAGED, UserError, damaged
from engine.core.notices import Notice


def test_an_error_keeps_its_code_and_subject_on_the_way_from_a_worker():
    error = pickle.loads(pickle.dumps(damaged("is cut short", path="a.npy")))
    assert (error.notice.code, error.notice.path) == (DAMAGED, "a.npy")
    assert str(error).startswith("a.npy: is cut short. ")


def test_as_a_notice_it_names_each_file_once():
    error = UserError("is empty.", path="a.nii", code="empty")
    assert error.about("a.nii", "a") == Notice("empty", "is empty.", "a.nii", "a")
    assert str(error.about("folder")) == "folder: a.nii: is empty."
