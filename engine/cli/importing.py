"""`segladder import` and `check-cohort`."""

import os
import shlex
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NoReturn

from engine.cli.output import note, print_json, print_problems, problems_json, terminal_progress
from engine.core import UserError

if TYPE_CHECKING:
    from engine.importing import ImportProposal


def import_cases(
    project: Path,
    /,
    *sources: Path,
    labels: str = "",
    patients: Path | None = None,
    priority: str = "",
    ignore_value: int | None = None,
    missing_labels: Literal["unknown", "absent"] | None = None,
    empty_slices: Literal["unknown", "absent"] | None = None,
    reading: str = "",
    update_masks: bool = False,
    json: bool = False,
) -> None:
    """Create or extend a project from scans and masks as they lie.

    Parameters
    ----------
    project
        The project's folder. It is made if it does not exist.
    sources
        Folders, files, zip archives or a manifest. If they can be read in two ways, nothing is imported,
        and a manifest to correct is written beside the project.
    labels
        Names for the masks' values, as in 1=Anterior,2=Posterior.
    patients
        A table with the columns case and patient, or site. It also applies to cases imported earlier.
    priority
        The structures that win where two overlap, as in Tumour,Liver. By default the smaller wins.
    ignore_value
        The mask value that means "not drawn". Such voxels are neither trained on nor scored.
    missing_labels
        What it means that a mask lacks a structure: it is absent (the default), or was not drawn.
    empty_slices
        What it means that a slice has no label: the structures are absent (the default), or it was not drawn.
    reading
        Where a case has several readers' masks: a reader's name, or majority, union or intersection.
    update_masks
        Add each changed mask to its case as a new version. Edits made in the project meanwhile are kept.
    json
        Print one JSON object.
    """
    from engine.importing import (
        check_cohort,
        import_cohort,
        parse_label_names,
        patients_text,
        propose,
        read_patient_table,
        use_patient_table,
    )
    from engine.project import PROJECT_FILE, Project

    label_names = parse_label_names(labels)
    existing = Project.open(project) if (project / PROJECT_FILE).exists() else None
    if not sources and not (existing and (patients or labels)):
        raise UserError("Nothing to import. Name a folder, file or manifest after the project.")
    if update_masks and not existing:
        raise UserError("is no project yet, so it has no masks to update. Check the name.", path=project)
    with terminal_progress() as progress:
        proposal = propose(sources, existing, progress=progress)
        proposal.label_names |= label_names
        if ignore_value is not None:
            proposal.ignore_value = ignore_value
        proposal.missing_labels = missing_labels or proposal.missing_labels
        proposal.empty_slices = empty_slices or proposal.empty_slices
        proposal.reading = reading or proposal.reading
        proposal.update_masks = update_masks
        if not existing and not proposal.entries:
            print_problems(proposal.cases()[1])
            raise UserError("holds nothing that can be imported, as listed above.", path=sources[0])
        if patients:
            use_patient_table(proposal, read_patient_table(patients, proposal))
        if proposal.questions:
            _stop_to_ask(project, proposal, json)
        opened = existing or Project.open_or_create(project)
        winners = [name.strip() for name in priority.split(",") if name.strip()]
        result = import_cohort(opened, proposal, None, winners, progress)
        findings = check_cohort(opened, progress)
    # Only here does a case's source stand beside its id: the project does not keep it.
    paths = {entry.case_id: str(entry.source.path) for entry in reversed(proposal.entries)}
    problems = result.problems + [replace(each, path=paths.get(each.case, "")) for each in findings]
    if json:
        print_json(
            {
                "cases": len(result.added),
                "added": result.added,
                "labelled": result.labelled,
                "unchanged": result.unchanged,
                "sources": {
                    case_id: paths[case_id]
                    for case_id in (*result.added, *result.labelled, *result.unchanged)
                },
                "problems": problems_json(problems),
                "notes": problems_json(result.notes),
            }
        )
    else:
        print(result.summary)
        if result.added:
            print(patients_text(proposal, proposal.cases()[0]))
        for each in result.notes:
            print(each)
        print_problems(problems)
    only_tables = proposal.patient_tables and not proposal.entries
    if sources and not only_tables and not (result.added or result.labelled or result.unchanged):
        raise UserError("no case could be imported. The problems listed say why.", path=sources[0])


def _stop_to_ask(project: Path, proposal: "ImportProposal", json: bool) -> NoReturn:
    """States the open questions, and writes a manifest to answer them in."""
    from engine.importing import edit_text, write_manifest

    # Beside the project and not in it, since a source's path may name a patient.
    folder = Path(os.path.normpath(project.absolute()))
    manifest = write_manifest(proposal, folder.with_name(f"{folder.name}-manifest.csv"))
    print_problems([*proposal.problems, *proposal.cautions])
    for number, question in enumerate(proposal.questions, 1):
        first, *others = question.answers
        note(f"Question {number}. {question.text}")
        note(f"  As in the manifest: {first.text}")
        for answer in others:
            note(f"  Or: {answer.text} ({edit_text(question, answer)})")
    if json:
        questions = [
            {"code": each.code, "message": each.text, "answers": [answer.text for answer in each.answers]}
            for each in proposal.questions
        ]
        print_json({"cases": 0, "questions": questions, "manifest": str(manifest)})
    raise UserError(
        "Nothing was imported, since the files can be read in more than one way. Check the manifest, "
        f"correct it if need be, and import it with the same options:\n"
        f"  segladder import {shlex.join([str(project), str(manifest)])}",
        code="open-question",
    )


def check_cohort_command(project: Path, /, *, json: bool = False) -> None:
    """List the cases that need a look: duplicates, odd labels, outlying spacing or volume and more.

    Parameters
    ----------
    project
        The project's folder.
    json
        Print one JSON object.
    """
    from engine.importing import check_cohort
    from engine.project import Project

    with terminal_progress() as progress:
        findings = check_cohort(Project.open(project), progress)
    if json:
        print_json({"problems": problems_json(findings)})
    else:
        print("\n".join(map(str, findings)) or "Nothing stands out.")
