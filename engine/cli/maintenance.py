"""`segladder check`, `clear` and `doctor`."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from engine.cli.output import print_json, print_table, terminal_progress
from engine.core import UserError

if TYPE_CHECKING:
    from engine.maintenance import IntegrityIssue

FAULT_EXIT = 1


def check(project: Path, /, *, restore: bool = False, json: bool = False) -> None:
    """Verify every stored file, and say what is damaged and what can be restored.

    Parameters
    ----------
    project
        The project's folder.
    restore
        Restore what can be. Whatever is replaced is kept in the project's folder `damaged`.
    json
        Print one JSON object.
    """
    from engine.maintenance import check_integrity, repair_project
    from engine.project import Project

    located = Project.locate(project)
    with terminal_progress() as progress:
        restored, found = (
            repair_project(located, progress) if restore else ([], check_integrity(located, progress))
        )

    def described(issue: "IntegrityIssue") -> dict[str, object]:
        path = issue.path.relative_to(located.root).as_posix()
        return {
            "path": path,
            "message": issue.message,
            "remedy": issue.remedy,
            "restorable": bool(issue.restore),
        }

    if json:
        print_json(
            {
                "sound": not found,
                "problems": [*map(described, found)],
                "restored": [*map(described, restored)],
            }
        )
    else:
        for issue in restored:
            print(f"{described(issue)['path']}\n  {issue.message}\n  Restored: {issue.remedy}")
        for issue in found:
            lead = "With --restore" if issue.restore else "Cannot be restored here"
            print(f"{described(issue)['path']}\n  {issue.message}\n  {lead}: {issue.remedy}")
        if not found:
            print("The project is sound.")
    if found:
        restorable = sum(bool(issue.restore) for issue in found)
        raise UserError(
            f"is damaged. --restore mends {restorable:,} of the {len(found):,} listed.", path=project
        )


def clear(
    project: Path,
    /,
    *,
    name: list[str] | None = None,
    caches: bool = False,
    checkpoints: bool = False,
    json: bool = False,
) -> None:
    """Show the disk space that studies take, and free some. Results and each study's model stay.

    Parameters
    ----------
    project
        The project's folder.
    name
        Only this study; may be given several times. By default, every study that is not running.
    caches
        Remove prepared scans and exported models, which are made again when needed.
    checkpoints
        Remove the weights of every run but the study's model. Unfinished runs then start again.
    json
        Print one JSON object.
    """
    from engine.core import disk_text
    from engine.maintenance import CLEARABLE, clear_study, disk_use
    from engine.project import Project
    from engine.studies import Study

    opened = Project.open(project)
    studies = [Study.open(opened, each) for each in name] if name else Study.all(opened)
    kinds = [kind for kind, wanted in zip(CLEARABLE, (caches, checkpoints), strict=True) if wanted]
    chosen = [study for study in studies if kinds and (name or not disk_use(study).is_running)]
    freed_bytes = sum(clear_study(study, kinds) for study in chosen)
    uses = [disk_use(study) for study in studies]
    if json:
        rows = [
            {"name": use.study.name, "running": use.is_running, "total_bytes": use.total_bytes}
            | {f"{kind}_bytes": size for kind, size in use.clearable_bytes.items()}
            for use in uses
        ]
        print_json({"freed_bytes": freed_bytes, "studies": rows})
        return
    print_table(
        ("study", *CLEARABLE, "in all", ""),
        (
            (
                use.study.name,
                *map(disk_text, (*use.clearable_bytes.values(), use.total_bytes)),
                "running" if use.is_running else "",
            )
            for use in uses
        ),
    )
    print(f"Freed {disk_text(freed_bytes)}." if kinds else "Add --caches or --checkpoints to clear them.")


def doctor(*, json: bool = False) -> int:
    """Report versions, devices and what is missing, with the command that mends it.

    Parameters
    ----------
    json
        Print one JSON object.
    """
    from engine.maintenance import examine, findings_text

    findings = examine()
    if json:
        print_json({"findings": [asdict(finding) for finding in findings]})
    else:
        print(findings_text(findings))
    return FAULT_EXIT if any(finding.status == "fault" for finding in findings) else 0
