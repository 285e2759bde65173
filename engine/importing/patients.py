"""The codes under which patients appear in a project, and the code of each case that is imported."""

import hmac
import re
import secrets
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from engine.core import Notice
from engine.importing.file_names import loose_key
from engine.importing.patient_tables import read_patient_table, use_patient_table
from engine.importing.proposal import ImportProposal, ProposedCase
from engine.project import Case, Project

_ALREADY_A_CODE = re.compile(r"(patient|participant|subject|subj|sub|case|phantom|pat|pt|p|s)[-_ ]?\d{1,4}")
_HASHED = re.compile(r"P-[0-9A-F]{8}")


class PatientCodes:
    """Turns what identifies a patient into a code that is the same at every import into this project."""

    def __init__(self, project: Project, known: Iterable[Case] = ()) -> None:
        self._project = project
        self._spellings = {loose_key(case.patient): case.patient for case in known}
        self._codes = {code for code in self._spellings.values() if _HASHED.fullmatch(code)}
        self._salt = b""

    def code(self, patient: str, from_dicom: bool = False) -> str:
        """The code for a patient.

        Codes such as `sub-01` are kept, unless they are a DICOM header's own patient id.
        """
        if patient in self._codes:
            return patient
        if not from_dicom and _ALREADY_A_CODE.fullmatch(patient.casefold()):
            return self._spellings.setdefault(loose_key(patient), patient)
        if not self._salt:
            fresh = secrets.token_hex(16)
            info = self._project.update_info(
                lambda info: info.model_copy(update={"patient_salt": info.patient_salt or fresh})
            )
            self._salt = info.patient_salt.encode()
        text = " ".join(loose_key(patient)) or patient
        return "P-" + hmac.digest(self._salt, text.encode(errors="replace"), "sha256").hex()[:8].upper()

    def of_case(self, case: ProposedCase) -> str:
        """The code of a case's patient; empty if nothing says whose the case is."""
        from_dicom = any(entry.source.patient_key == case.patient for entry in (*case.scans, *case.masks))
        return self.code(case.patient, from_dicom) if case.patient else ""


@dataclass(frozen=True, slots=True)
class AssignedPatients:
    """The patients and sites that an import stores, by case id."""

    codes: dict[str, str]  # empty where nothing says whose a case is
    sites: dict[str, str]
    listed: set[str]  # the cases whose patient replaces the one that the project has


def assign_patients(project: Project, proposal: ImportProposal, table: Path | None) -> AssignedPatients:
    """The patient code and site of each case. `table` overrides the proposal, or is refused."""
    if table:
        use_patient_table(proposal, read_patient_table(table, proposal))
    cases, codes = proposal.cases()[0], PatientCodes(project, project.cases())
    listed = {case_id: codes.code(patient) for case_id, patient in proposal.listed_patients.items()}
    sites = {case.id: case.site for case in cases if case.site} | proposal.listed_sites
    return AssignedPatients(
        listed | {c.id: codes.of_case(c) for c in cases if c.patient or c.id not in listed},
        sites,
        set(listed),
    )


def match_patient_table(
    path: Path, cases: Sequence[ProposedCase], known_ids: Iterable[str]
) -> tuple[dict[str, str], list[Notice]]:
    entries = [entry for case in cases for entry in (*case.scans, *case.masks)]
    table = read_patient_table(path, ImportProposal(entries, known_ids={each: each for each in known_ids}))
    return table.patients, table.problems
