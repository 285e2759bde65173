"""Patient tables: which case each line is about, and whose the case is and from which site."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path, PureWindowsPath

from engine.core import Notice, UserError
from engine.imaging import split_name
from engine.importing.file_names import Key, loose_key, parse_name
from engine.importing.patient_json import read_json_rows
from engine.importing.proposal import ImportProposal, Interpretation, ProposedCase, id_key
from engine.importing.table_columns import (
    CASE_HEADERS,
    PATIENT_HEADERS,
    SITE_HEADERS,
    column_like_patients,
    same_patient,
    stated,
)
from engine.storage import Row, header_key, read_table

_COLUMNS = {"patient": PATIENT_HEADERS, "case": CASE_HEADERS, "site": SITE_HEADERS}
_CASE_KEYS = {header_key(title) for title in CASE_HEADERS}
_NAMED_FOR_PATIENTS = re.compile(r"(?i)patient|subject|participant")
_UNRELATED = "unrelated-table"
_EXAMPLES = 3


@dataclass(frozen=True, slots=True)
class PatientTable:
    """A table's patients and sites by case id, and the cases that it leaves out."""

    path: Path
    patients: dict[str, str] = field(default_factory=dict)
    sites: dict[str, str] = field(default_factory=dict)
    problems: list[Notice] = field(default_factory=list)


def read_patient_table(path: Path, proposal: ImportProposal) -> PatientTable:
    """Matches a table to the proposal's cases and the project's. Raises if it fits them ill."""
    return _Matcher(proposal).match(path, _read_rows(path))


def use_patient_table(proposal: ImportProposal, table: PatientTable) -> None:
    """Gives the table's patients and sites to the entries, which settles any question of patients."""
    for entry in proposal.entries:
        entry.patient = table.patients.get(entry.case_id, entry.patient)
        entry.site = table.sites.get(entry.case_id, entry.site)
    proposal.listed_patients |= table.patients
    proposal.listed_sites |= table.sites
    if table.patients:
        proposal.questions = [each for each in proposal.questions if each.column != "patient"]
        kept = (n for n in proposal.cautions if n.code != "no-patient" or n.case not in table.patients)
        proposal.cautions = list(dict.fromkeys([*kept, *table.problems]))
    if table.path not in proposal.patient_tables:
        proposal.patient_tables.append(table.path)


def use_found_tables(proposal: ImportProposal, paths: Iterable[Path]) -> None:
    """Uses the patient tables among those that lie with the scans. Each speaks for the cases around it."""
    for path in paths:
        is_named = bool(_NAMED_FOR_PATIENTS.search(path.stem))
        rows: list[Row] = []
        matcher = _Matcher(proposal, path.parent)
        try:
            rows = _read_rows(path)
            if "role" in rows[0].others and "note" in rows[0].others:  # a manifest written for a question
                continue
            table = matcher.match(path, rows)
            earlier = proposal.listed_patients if proposal.patient_tables else {}
            _require_same_groups(table, earlier)
            use_patient_table(proposal, table)
        except UserError as error:
            has_both = bool(rows) and {"case", "patient"} <= rows[0].cells.keys()
            if (error.notice.code != _UNRELATED and rows) or (is_named and has_both):
                text = f"The table {path.name} {error.notice.text} Mend the table, or go on without it."
                proposal.ask(
                    "patient-table", text, "patient", Interpretation("Import without this table.", {})
                )
            elif is_named and not _ask_of_columns(proposal, matcher, path) and not rows:
                text = f"Not used as a table of patients: {error.notice.text}"
                proposal.cautions.append(Notice("table-not-used", text, str(path)))


def ask_of_column(proposal: ImportProposal, path: Path, title: str, patients: Mapping[str, str]) -> None:
    """Asks whether a column of unknown heading, with these cells by case id, gives the patients."""
    entries = [entry for entry in proposal.entries if entry.case_id in patients]
    proposal.ask(
        "patient-column",
        f"No heading in {path.name} is known for the patient, but cases share the values of '{title}'.",
        "patient",
        Interpretation(
            f"'{title}' names the patient.", {e: {"patient": patients[e.case_id]} for e in entries}
        ),
        Interpretation("It is something else.", {entry: {"patient": entry.patient} for entry in entries}),
    )


def _ask_of_columns(proposal: ImportProposal, matcher: "_Matcher", path: Path) -> bool:
    with suppress(UserError):
        rows = read_table(path, _COLUMNS, ["case"])
        if rows and (title := column_like_patients(rows, list(rows[0].others))):
            cells = {matcher.find(row.cells["case"]): stated(row.others[title]) for row in rows}
            if patients := {case_id: cell for case_id, cell in cells.items() if case_id and cell}:
                ask_of_column(proposal, path, title, patients)
                return True
    return False


def _require_same_groups(table: PatientTable, earlier: Mapping[str, str]) -> None:
    pairs = {(loose_key(own), loose_key(earlier[id])) for id, own in table.patients.items() if id in earlier}
    if not len(pairs) == len({own for own, _ in pairs}) == len({other for _, other in pairs}):
        raise UserError("groups the cases into other patients than another table does.", path=table.path)


def _read_rows(path: Path) -> list[Row]:
    if path.suffix.lower() == ".json":
        return read_json_rows(path, _COLUMNS)
    try:
        rows = read_table(path, _COLUMNS, ["case", "patient"])
    except UserError as error:
        for required in (["case", "site"], ["patient"]):
            with suppress(UserError):
                if rows := read_table(path, _COLUMNS, required):
                    break
        else:
            raise error from None
    if not rows:
        raise UserError("has no lines under its header. Give it a line for each case.", path=path)
    return rows


class _Matcher:
    """Finds the cases that a table's cells name.

    By the exact id; else by a file name, in any letter case or without leading zeros, if one fits.
    """

    def __init__(self, proposal: ImportProposal, folder: Path | None = None) -> None:
        """With a `folder` that holds some of the cases, only those are looked at."""
        known = proposal.known_ids.values()
        cases = [case for case in proposal.cases()[0] if case.scans or id_key(case.id) in proposal.known_ids]
        inside = [case for case in cases if folder and case.path.is_relative_to(folder)]
        self._new = {case.id: case for case in inside or cases}
        # A table that merely lies with the scans need not list the cases that were imported earlier.
        self._wanted = list(self._new if folder else dict.fromkeys([*known, *self._new]))
        self._ids = {*known, *self._new}
        self._by_id: dict[Key, set[str]] = defaultdict(set)
        self._by_alias: dict[Key, set[str]] = defaultdict(set)
        for case_id in self._ids:
            self._by_id[loose_key(case_id)].add(case_id)
        for case in self._new.values():
            for alias in _aliases(case):
                self._by_alias[loose_key(alias)].add(case.id)

    def find(self, text: str) -> str | None:
        if text in self._ids:
            return text
        path = PureWindowsPath(text)
        name = split_name(path)[0]
        for spelling in (name, name.removesuffix("_0000"), parse_name(name).trimmed, path.parent.name):
            for index in (self._by_id, self._by_alias):
                if spelling and len(found := index.get(loose_key(spelling), ())) == 1:
                    return next(iter(found))
        return None

    def match(self, path: Path, rows: Sequence[Row]) -> PatientTable:
        table = PatientTable(path)
        cells, case_ids = self._case_column(rows)
        strangers = []
        for row, cell, case_id in zip(rows, cells, case_ids, strict=True):
            patient, site = stated(row.cells.get("patient", "")), stated(row.cells.get("site", ""))
            if case_id is None:
                strangers.append((row, cell))
            elif patient and not same_patient(table.patients.setdefault(case_id, patient), patient):
                message = f"gives {case_id} a second patient in line {row.line}. Keep one line for it."
                raise UserError(message, path=path)
            elif site:
                table.sites[case_id] = site
        # A case that the table leaves out follows those that its files give the same patient.
        new = self._new.values()
        renamed = {c.patient: table.patients[c.id] for c in new if c.patient and c.id in table.patients}
        for case in (case for case in new if case.patient in renamed):
            table.patients.setdefault(case.id, renamed[case.patient])
        self._add_sites_of_patients(table, rows)
        if table.patients or (not table.sites and "patient" in rows[0].cells):
            self._require_fit(table, rows, strangers)
        elif not table.sites:
            message = f"names none of the cases, such as {', '.join(self._wanted[:_EXAMPLES])}."
            raise UserError(f"{message} Give it a column 'case' with their ids.", path=path, code=_UNRELATED)
        return table

    def _case_column(self, rows: Sequence[Row]) -> tuple[list[str], list[str | None]]:
        """The cells of the column that names the most cases, and the case that each names."""
        columns = [[row.cells["case"] for row in rows]] if "case" in rows[0].cells else []
        for title in rows[0].others:
            cells = [row.others[title] for row in rows]
            # Ages and row numbers may equal the ids of numbered cases by chance.
            is_credible = header_key(title) in _CASE_KEYS or not cells[0].isdigit()
            if is_credible and 2 * len(set(cells)) > len(cells):
                columns.append(cells)
        best: tuple[list[str], list[str | None]] = ((columns or [[""] * len(rows)])[0], [None] * len(rows))
        for cells in columns:
            found = [self.find(cell) for cell in cells]
            if len(set(found) - {None}) > len(set(best[1]) - {None}):
                best = cells, found
            if self._ids <= set(found) or None not in found:
                break
        return best

    def _add_sites_of_patients(self, table: PatientTable, rows: Sequence[Row]) -> None:
        """Reads a table with a line for each patient, such as BIDS's participants.tsv."""
        sites = {loose_key(row.cells.get("patient", "")): stated(row.cells.get("site", "")) for row in rows}
        sites.pop((), None)
        for case_id in self._wanted:
            own = self._new[case_id].patient if case_id in self._new else ""
            if site := sites.get(loose_key(table.patients.get(case_id) or own or case_id)):
                table.sites.setdefault(case_id, site)

    def _require_fit(
        self, table: PatientTable, rows: Sequence[Row], strangers: Sequence[tuple[Row, str]]
    ) -> None:
        missing = [case_id for case_id in self._wanted if case_id not in table.patients]
        labelled = [case_id for case_id in missing if case_id not in self._new or self._new[case_id].masks]
        rows_by_patient = Counter(loose_key(row.cells["patient"]) for row in rows)
        linking = [each for each in strangers if rows_by_patient[loose_key(each[0].cells["patient"])] > 1]
        count = len(table.patients)
        if not count or count < min(len(missing), len(strangers)) or (linking and labelled):
            lines = [
                f"{cell!r} (line {row.line})" for row, cell in (linking or strangers)[:_EXAMPLES] if cell
            ]
            unmatched = f"No case is called {' or '.join(lines)}. " if lines else ""
            raise UserError(
                f"gives a patient for only {count} of {count + len(missing)} cases, so one patient could "
                f"land on both sides of a split. {unmatched}Give it the columns 'case' and 'patient', "
                f"and a line for each case, such as {', '.join((labelled or missing)[:_EXAMPLES])}.",
                path=table.path,
                code="bad-input" if count else _UNRELATED,
            )
        reason = "The table gives no patient for this case, so it may count as a patient of its own."
        table.problems.extend(
            Notice("no-patient", f"{reason} Add a line for {id}.", str(table.path), id)
            for id in missing
            if id in self._new
        )


def _aliases(case: ProposedCase) -> list[str]:
    """The other names by which a table may know a case: those of its files, and of its series' folders."""
    sources = [entry.source for entry in case.scans]
    return [
        *(text for source in sources for text in (source.name, source.patient_key) if text),
        *(parse_name(source.name).stem for source in sources),
        *(part for source in sources if source.files for part in source.path.parts[-3:]),
    ]
