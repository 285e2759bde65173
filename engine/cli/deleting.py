"""`segladder delete-study`."""

from pathlib import Path


def delete_study(project: Path, /, *, name: str) -> None:
    """Remove a study with its runs and models. Cases and masks stay.

    Parameters
    ----------
    project
        The project's folder.
    name
        The study. There is no default, since this cannot be undone.
    """
    from engine.project.project import Project
    from engine.studies import deleting
    from engine.studies.study import Study

    deleting.delete_study(Study.open(Project.open(project), name))
    print(f"Deleted study {name!r}.")
