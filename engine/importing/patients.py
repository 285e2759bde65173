"""The codes under which patients appear in a project, and the code of each case that is imported."""

import hmac
import re
import secrets
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from engine.core import counted, listed
from engine.importing.file_names import loose_key
from engine.importing.patient_tables import read_patient_table, use_patient_table
from engine.importing.proposal import ImportProposal, ProposedCase
from engine.project import Case, Project

_ALREADY_A_CODE = re.compile(r"(patient|participant|subject|subj|sub|case|phantom|pat|pt|p|s)[-_ ]?\d{1,4}")


class PatientCodes:
    """Turns what identifies a patient into a code that is the same at every import into this project."""

    def __init__(self, project: Project, known: Sequence[Case] = ()) -> None:
        self._project = project
        self._spellings = {loose_key(case.patient): case.patient for case in known}
        self._codes = {case.patient for case in known if case.patient != case.id}
        self._salt = b""

    def code(self, patient: str, from_dicom: bool = False) -> str:
        """The code for a patient.

        Codes such as `sub-01` are kept, unless they are a DICOM header's own patient id.
        """
        if not from_dicom and patient in self._codes:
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

    def of_patients(self, proposal: ImportProposal) -> Callable[[str], str]:
        """`code` for a proposal's patients, of whom some are named by DICOM headers."""
        in_headers = {entry.source.patient_key for entry in proposal.entries}
        return lambda patient: patient and self.code(patient, patient in in_headers)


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
    cases, code = proposal.cases()[0], PatientCodes(project, project.cases()).of_patients(proposal)
    patients = {case.id: case.patient for case in cases} | proposal.listed_patients
    sites = {case.id: case.site for case in cases if case.site} | proposal.listed_sites
    codes = {case_id: code(patient) for case_id, patient in patients.items()}
    return AssignedPatients(codes, sites, set(proposal.listed_patients))


def patients_text(proposal: ImportProposal, cases: Iterable[ProposedCase]) -> str:
    """How many patients the proposed cases are of, and which tables say so."""
    cases = [case for case in cases if case.scans]
    unknown = sum(not case.patient for case in cases)
    count = len({loose_key(case.patient) for case in cases if case.patient}) + unknown
    text = f"{counted(len(cases), 'case')} of {counted(count, 'patient')}."
    if proposal.patient_tables:
        text += f" Table used: {listed(path.name for path in proposal.patient_tables)}."
    if unknown:
        which = "any" if unknown == len(cases) else f"{unknown:,} of them"
        text += f" Nothing names the patient of {which}, so each counts as its own."
    return text
