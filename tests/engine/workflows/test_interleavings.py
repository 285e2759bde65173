"""Edits, restores, imports, patient tables, exclusions, studies and exports, in any order.

The machine keeps its own account of each case's mask, patient and exclusion, and holds the project to it.
"""

import itertools
import shutil
import tempfile
from collections import Counter
from pathlib import Path

import nibabel as nib
import numpy as np
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    precondition,
    rule,
    run_state_machine_as_test,
)

from engine.core.errors import UserError
from engine.editing.edits import Edit
from engine.exporting.masks import export_masks
from engine.exporting.nnunet import export_nnunet
from engine.importing.discovery import propose
from engine.importing.importer import import_cohort
from engine.project.project import Project
from engine.project.review_state import set_state
from engine.project.session import EditSession
from engine.runner.coordinator import run_study
from engine.studies.request import StudyRequest
from engine.studies.study import Study
from engine.workflows.models import model_warnings
from engine.workflows.studies import study_for
from tests.cohorts import blob_case
from tests.instant_training import InstantPool

pytestmark = pytest.mark.slow

FIRST_CASES = 10
picks = st.sampled_from(range(30))
reached = Counter()


class Lab(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.folder = Path(tempfile.mkdtemp())
        self.project = Project.open_or_create(self.folder / "project")
        self.masks, self.scan_numbers, self.patients, self.excluded = {}, {}, {}, set()
        self.window = None  # a session that is still being drawn in
        self.taken_in = None  # the study's cases as they were when it last took them in
        self.new_folders = (self.folder / str(number) for number in itertools.count())
        self.pool = InstantPool()
        self.pool.after_run = self.check_run

    def teardown(self):
        self.close_window()
        shutil.rmtree(self.folder)

    def pick(self, number):
        return sorted(self.masks)[number % len(self.masks)]

    def close_window(self):
        if self.window:
            self.window.save()
            self.window = None

    def add_cases(self, scan_numbers):
        source = next(self.new_folders)
        for number in scan_numbers:
            case = f"case{len(self.masks):02}"
            scan, self.masks[case] = blob_case(number)
            self.scan_numbers[case], self.patients[case] = number, f"patient{len(self.masks)}"
            for kind, voxels in (("images", scan), ("labels", self.masks[case])):
                (source / kind).mkdir(parents=True, exist_ok=True)
                nib.save(nib.Nifti1Image(voxels, np.eye(4)), source / kind / f"{case}.nii.gz")
        self.import_with_table([source])

    def import_with_table(self, sources):
        table = self.folder / "patients.csv"
        table.write_text("\n".join(["case,patient", *map(",".join, self.patients.items())]))
        assert not import_cohort(self.project, propose(sources, self.project), table).problems

    def kin(self, cases):
        """These cases, and all that are joined to them by a patient or a scan."""
        patients, scans = ({by[case] for case in cases} for by in (self.patients, self.scan_numbers))
        found = {
            case for case in self.masks if self.patients[case] in patients or self.scan_numbers[case] in scans
        }
        return found if found == set(cases) else self.kin(found)

    def account_of(self, cases):
        return {
            case: (self.masks[case].tobytes(), case in self.excluded, self.kin([case]) & set(cases))
            for case in cases
        }

    def check_run(self, run):
        reached["run"] += 1
        assert self.kin(run.train_cases).isdisjoint(run.test_cases)
        assert self.excluded.isdisjoint([*run.train_cases, *run.test_cases])

    @initialize(protocol=st.sampled_from(["fast", "prostate", "ms-brain"]))
    def begin(self, protocol):
        self.add_cases(range(FIRST_CASES))
        self.run(StudyRequest(name="s", sizes=(2, 5), repeats=1, steps=1, protocol=protocol), refresh=False)

    @rule(
        number=picks,
        corner=st.tuples(*[st.integers(0, 9)] * 3),
        label=st.sampled_from([0, 1, 5]),
        ending=st.sampled_from(["saved", "killed", "open"]),
    )
    def draw(self, number, corner, label, ending):
        self.close_window()
        case, box = self.pick(number), tuple(slice(start, start + 3) for start in corner)
        session = EditSession(self.project, case)
        session.claim()
        session.editor.apply(Edit(box, np.ones((3, 3, 3), bool), label))
        session.editor.finish()
        self.masks[case] = self.masks[case].copy()
        self.masks[case][box] = label
        self.window = session
        if ending == "saved":
            self.close_window()
        elif ending == "killed":
            session.release()
            self.window = None

    @rule(number=picks)
    def restore_the_first_version(self, number):
        self.close_window()
        edited = [
            case for case, mask in self.masks.items() if (mask != blob_case(self.scan_numbers[case])[1]).any()
        ]
        case = edited[number % len(edited)] if edited else self.pick(number)
        with EditSession(self.project, case) as session:
            session.restore(1)
        self.masks[case] = blob_case(self.scan_numbers[case])[1]

    @rule(number=picks, is_copy=st.booleans())
    def import_a_case(self, number, is_copy):
        self.add_cases([self.scan_numbers[self.pick(number)] if is_copy else 100 + len(self.masks)])

    @rule(number=picks, other=picks, together=st.booleans())
    def import_a_patient_table(self, number, other, together):
        self.patients[self.pick(number)] = (
            self.patients[self.pick(number + 1 + other)] if together else f"patient{1000 + other}"
        )
        self.import_with_table([])
        self.a_changed_study_says_so()

    @rule(number=picks)
    def exclude_or_include(self, number):
        self.excluded ^= {case := self.pick(number)}
        set_state(self.project, case, "excluded" if case in self.excluded else "new")

    @rule(refresh=st.sampled_from([False, False, True]))
    def extend_the_study(self, refresh):
        before = Study.open(self.project).record
        try:
            self.run(StudyRequest(name="s", repeats=len(before.orders) + 1), refresh)
        except UserError as error:
            reached[error.notice.code] += 1
            assert self.account_of(self.taken_in) != self.taken_in
            # Without a refresh, only what is wrong with the cases stops it; with one, only too few of them.
            assert (error.notice.code in ("leak", "excluded")) != refresh
            assert Study.open(self.project).record == before

    def run(self, request, refresh):
        study = run_study(study_for(self.project, request, self.pool, refresh).store(), self.pool)
        assert study.is_finished
        if refresh or self.taken_in is None:
            self.taken_in = self.account_of(study.record.cases)

    @rule()
    def a_changed_study_says_so(self):
        study = Study.open(self.project)
        codes = {notice.code for notice in model_warnings(study)}
        reached.update(f"says {code}" for code in codes)
        assert bool(codes) == (self.account_of(self.taken_in) != self.taken_in)
        if any(self.kin(run.train_cases) & set(run.test_cases) for run in study.runs):
            assert "leak" in codes

    @precondition(lambda self: self.excluded < self.masks.keys())
    @rule()
    def exported_masks_equal_what_the_viewer_shows(self):
        export_masks(self.project, out := next(self.new_folders))
        assert {
            path.name.removesuffix(".nii.gz") for path in out.glob("[!.]*")
        } == self.masks.keys() - self.excluded
        for case in self.masks.keys() - self.excluded:
            written = np.asarray(nib.load(out / f"{case}.nii.gz").dataobj)
            np.testing.assert_array_equal(written, self.masks[case])
            np.testing.assert_array_equal(written, EditSession(self.project, case).editor.voxels)

    @precondition(lambda self: self.excluded < self.masks.keys())
    @rule()
    def so_does_an_nnunet_dataset_which_trains_on_no_test_patient(self):
        test = Study.open(self.project).record.split.test
        export_nnunet(self.project, out := next(self.new_folders), test)
        paths = {path.name.removesuffix(".nii.gz"): path for path in out.glob("labels*/*")}
        trained = {case for case, path in paths.items() if path.parent.name == "labelsTr"}
        assert trained == self.masks.keys() - self.excluded - self.kin(test)
        for case, path in paths.items():
            np.testing.assert_array_equal(np.asarray(nib.load(path).dataobj) > 0, self.masks[case] > 0)


def test_the_rules_hold_in_any_order():
    run_state_machine_as_test(Lab, settings=settings(max_examples=60, stateful_step_count=30))
    assert all(reached[event] for event in ("run", "says leak", "says regrouped", "says masks-changed"))
