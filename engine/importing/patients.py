"""Which cases are one patient's, and the codes under which patients appear."""

import hmac
import re
import secrets
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path, PureWindowsPath

from engine.core import Notice, UserError
from engine.imaging import split_name
from engine.importing.file_names import Key, key_of, parse_name
from engine.importing.proposal import ProposedCase
from engine.project import Case, Project
from engine.storage import Row, read_table

CASE_HEADERS = (
    "case id",
    "case name",
    "scan id",
    "image id",
    "id",
    "scan",
    "image",
    "file",
    "filename",
    "name",
)
PATIENT_HEADERS = (
    *("patient id", "subject", "subject id", "participant", "participant id"),
    *("patient code", "patient name", "patient number", "mrn", "pid"),
)
_NO_PATIENT = {"", "na", "n/a", "nan", "none", "null", "unknown", "-", "?", "#n/a"}
_ALREADY_A_CODE = re.compile(r"(patient|participant|subject|subj|sub|case|phantom|pat|pt|p|s)[-_ ]?\d{1,4}")
_EXAMPLES = 3


class PatientCodes:
    """Turns what identifies a patient into a code that is the same at every import into this project."""

    def __init__(self, project: Project, known: Iterable[Case] = ()) -> None:
        self._project = project
        self._spellings = {_loose_key(case.patient): case.patient for case in known}
        self._salt = b""

    def code(self, patient: str, from_dicom: bool = False) -> str:
        """The code for a patient.

        Codes such as `sub-01` are kept, unless they are a DICOM header's own patient id.
        """
        if not from_dicom and _ALREADY_A_CODE.fullmatch(patient.casefold()):
            return self._spellings.setdefault(_loose_key(patient), patient)
        if not self._salt:
            fresh = secrets.token_hex(16)
            info = self._project.update_info(
                lambda info: info.model_copy(update={"patient_salt": info.patient_salt or fresh})
            )
            self._salt = info.patient_salt.encode()
        text = " ".join(_loose_key(patient)) or patient
        return "P-" + hmac.digest(self._salt, text.encode(errors="replace"), "sha256").hex()[:8].upper()

    def of_case(self, case: ProposedCase) -> str:
        """The code of a case's patient; empty if nothing says whose the case is."""
        from_dicom = any(entry.source.patient_key == case.patient for entry in (*case.scans, *case.masks))
        return self.code(case.patient, from_dicom) if case.patient else ""


def same_patient(first: str, second: str) -> bool:
    """Whether two spellings differ only in letter case, punctuation or leading zeros."""
    return _loose_key(first) == _loose_key(second)


def named_patient(cell: str) -> str:
    """The patient in a table's cell; empty for a placeholder such as "n/a"."""
    return "" if cell.casefold() in _NO_PATIENT else cell


def match_patient_table(
    path: Path, cases: Sequence[ProposedCase], known_ids: Iterable[str]
) -> tuple[dict[str, str], list[Notice]]:
    """The patient of each case id, and the cases that the table leaves out."""
    rows = read_table(path, {"patient": PATIENT_HEADERS, "case": CASE_HEADERS}, ("case", "patient"))
    aliases: dict[str, list[str]] = {case_id: [] for case_id in known_ids}
    for case in cases:
        if case.scans:
            aliases[case.id] = [
                text for e in case.scans for text in (e.source.name, e.source.patient_key) if text
            ]
            aliases[case.id] += [
                part for e in case.scans if e.source.files for part in e.source.path.parts[-3:]
            ]
    finder = _CaseFinder(aliases)
    patients: dict[str, str] = {}
    strangers: list[Row] = []
    for row in rows:
        case_id, patient = finder.find(row.cells["case"]), named_patient(row.cells["patient"])
        if case_id is None:
            strangers.append(row)
        elif patient and not same_patient(patients.setdefault(case_id, patient), patient):
            raise UserError(
                f"line {row.line} gives {case_id} a second patient. Keep one line for it.", path=path
            )
    # A case that the table leaves out follows those that its files give the same patient.
    renamed = {case.patient: patients[case.id] for case in cases if case.patient and case.id in patients}
    patients = {case.id: renamed[case.patient] for case in cases if case.patient in renamed} | patients
    missing = [case_id for case_id in aliases if case_id not in patients]
    new = {case.id: case for case in cases}
    labelled = [case_id for case_id in missing if case_id not in new or new[case_id].masks]
    rows_by_patient = Counter(_loose_key(row.cells["patient"]) for row in rows)
    linking = [row for row in strangers if rows_by_patient[_loose_key(row.cells["patient"])] > 1]
    if not patients or len(patients) < min(len(missing), len(strangers)) or (linking and labelled):
        lines = [f"{row.cells['case']!r} (line {row.line})" for row in (linking or strangers)[:_EXAMPLES]]
        unmatched = f"No case is called {' or '.join(lines)}. " if lines else ""
        raise UserError(
            f"gives a patient for only {len(patients)} of {len(aliases)} cases, so one patient could "
            f"land on both sides of a split. {unmatched}"
            f"Give it a line for each case, such as {', '.join((labelled or missing)[:_EXAMPLES])}.",
            path=path,
        )
    reason = "The table gives no patient for this case, so it may count as a patient of its own."
    return patients, [
        Notice("no-patient", f"{reason} Add a line for {id}.", str(path), id) for id in missing if id in new
    ]


class _CaseFinder:
    """Finds the case that a table's cell names.

    By the exact id; else by a file name, in any letter case or without leading zeros, if one fits.
    """

    def __init__(self, aliases: Mapping[str, Sequence[str]]) -> None:
        self._ids = aliases.keys()
        self._by_id: dict[Key, set[str]] = defaultdict(set)
        self._by_alias: dict[Key, set[str]] = defaultdict(set)
        for case_id, others in aliases.items():
            self._by_id[_loose_key(case_id)].add(case_id)
            for other in others:
                self._by_alias[_loose_key(other)].add(case_id)

    def find(self, text: str) -> str | None:
        if text in self._ids:
            return text
        name = split_name(PureWindowsPath(text))[0]
        for spelling in (name, name.removesuffix("_0000"), parse_name(name).trimmed):
            for index in (self._by_id, self._by_alias):
                if spelling and len(found := index.get(_loose_key(spelling), ())) == 1:
                    return next(iter(found))
        return None


def _loose_key(text: str) -> Key:
    """A key that survives a spreadsheet, which turns 007 into 7, and 7 into 7.0."""
    words = key_of(re.sub(r"^(\d+)[.,]0+$", r"\1", text))
    return tuple(word.lstrip("0") or "0" if word.isdigit() else word for word in words)
