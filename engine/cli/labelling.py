"""Commands that say which masks to check and which cases to label: review, next and second-reader."""

from pathlib import Path
from typing import Literal

from engine.cli.output import note, print_json, print_table, terminal_progress


def review(
    project: Path,
    /,
    *,
    steps: int | None = None,
    workers: int | None = None,
    devices: str | None = None,
    json: bool = False,
) -> None:
    """List the masks most likely to be wrong, worst first.

    Parameters
    ----------
    project
        The project folder.
    steps
        Train the quick models afresh, for this many steps. By default, earlier ones are used again.
    workers
        Models to train at a time. By default, as many as the machine has room for.
    devices
        Such as cpu, or cuda:0,cuda:1. By default, every GPU, else the CPU.
    json
        Print one JSON object, with every case.
    """
    from engine.assist import review_masks
    from engine.project import Project
    from engine.runner import Hardware

    with terminal_progress() as progress:
        queue = review_masks(Project.open(project), Hardware(workers, devices), steps, progress)
    for text in queue.notes:
        note(f"Warning: {text}")
    if json:
        rows = [
            entry.model_dump(include={"id", "score", "reason"})
            | {"suspect": entry.is_suspect, "slices": [index + 1 for index in entry.voxel]}
            for entry in queue.entries
        ]
        print_json({"cases": rows})
        return
    print_table(
        ("case", "score", "axial slice", "reason"),
        ((entry.id, f"{entry.score:.1f}", entry.voxel[2] + 1, entry.reason) for entry in queue.head),
    )
    print(queue.summary)


def next_cases(
    project: Path,
    /,
    *,
    order: Literal["random", "model"] = "random",
    count: int | None = None,
    json: bool = False,
) -> None:
    """Choose the cases to label next.

    Parameters
    ----------
    project
        The project folder.
    order
        With model: those that the best model is unsure of, and that are unlike the rest. Runs that use
        them are left out of a study's fit.
    count
        How many. By default, what the latest study's forecast asks for, up to a doubling.
    json
        Print one JSON object.
    """
    from engine.assist import choose_batch, labelling_goal
    from engine.project import Project

    opened = Project.open(project)
    with terminal_progress() as progress:
        batch = choose_batch(opened, order, count, progress)
    goal = labelling_goal(opened, opened.snapshot())
    if json:
        standing = {"labelled": goal and goal.labelled, "required": goal and goal.required}
        print_json({"order": batch.order, "cases": [{"id": case} for case in batch.cases]} | standing)
        return
    if goal:
        note(goal.sentence)
    print("\n".join(batch.cases))


def second_reader(project: Path, /, *, sample: int | None = None, json: bool = False) -> None:
    """Set cases aside for a second reader, or say how well the two readers agree.

    Parameters
    ----------
    project
        The project folder.
    sample
        Put this many scans, without their masks, in the second reader's own project.
    json
        Print one JSON object.
    """
    from engine.assist import draw_sample, read_twice
    from engine.project import Project
    from engine.studies import second_reader_folder

    opened = Project.open(project)
    if sample is not None:
        with terminal_progress() as progress:
            draw_sample(opened, sample, progress)
    reading, folder = read_twice(opened), second_reader_folder(opened)
    agreement = reading.agreement
    rows = [(case, agreement.case_dice.get(case) if agreement else None) for case in reading.cases]
    if json:
        low, high = agreement.interval if agreement else (None, None)
        cases = [
            {
                "id": case,
                "finished": case in reading.finished,
                "readers": reading.imported.get(case, []),
                "dice": dice,
            }
            for case, dice in rows
        ]
        summary = {"dice": agreement and agreement.dice, "low": low, "high": high}
        print_json({"folder": str(folder), "cases": cases} | summary)
        return
    if rows:
        print_table(
            ("case", "read", "dice", "imported readers"),
            (
                (
                    case,
                    "yes" if case in reading.finished else "no",
                    "" if dice is None else f"{dice:.3f}",
                    ", ".join(reading.imported.get(case, [])),
                )
                for case, dice in rows
            ),
        )
    print(reading.sentence)
    if reading.sample:
        print(f"The second reader's project: {folder}")
    elif not rows:
        print("Give --sample, such as --sample 10.")
