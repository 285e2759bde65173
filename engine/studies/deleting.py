"""Removes a study."""

import secrets
import shutil

from engine.errors import UserError
from engine.storage.atomic import write_failure
from engine.storage.locks import is_locked
from engine.studies.study import Study


def delete_study(study: Study) -> None:
    """Its runs, models and prepared arrays go. Cases and masks stay."""
    if is_locked(study.lock_path):
        raise UserError(f"Study {study.name!r} is running. Pause it, then delete it.")
    # Moved aside first, so that an interruption leaves no runs for a later study of this name to find.
    discarded = study.folder.with_name(".deleted")
    try:
        discarded.mkdir(exist_ok=True)
        study.folder.rename(discarded / secrets.token_hex(4))
        shutil.rmtree(discarded)
    except OSError as error:
        raise write_failure(study.folder, error) from error
