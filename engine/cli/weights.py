"""`segladder weights fetch`, `add` and `list`."""

from pathlib import Path

from cyclopts import App

from engine.cli.output import note, print_json, print_table, terminal_progress
from engine.core import disk_text
from engine.weights import (
    PRETRAINED_MODELS,
    add_weights,
    fetch_weights,
    pretrained_model,
    weights_folder,
    weights_state,
)

weights = App(name="weights", help="List, download or add pretrained weights.")


@weights.command(sort_key=1)
def fetch(*names: str, json: bool = False) -> None:
    """Download pretrained weights. No other command uses the internet.

    Parameters
    ----------
    names
        The models to download, as `weights list` names them. By default, all.
    json
        Print one JSON object.
    """
    for model in [pretrained_model(name) for name in names or PRETRAINED_MODELS]:
        note(f"{model.title}, by {model.publisher}, under the {model.licence} licence: {model.page_url}")
        with terminal_progress() as progress:
            fetch_weights(model.name, progress)
    list_weights(json=json)


@weights.command(sort_key=2)
def add(folder: Path, /, *, json: bool = False) -> None:
    """Install pretrained weights from a folder, on a computer without internet.

    Parameters
    ----------
    folder
        A copy of another computer's weights folder, or any folder that holds the models' files.
    json
        Print one JSON object.
    """
    with terminal_progress() as progress:
        add_weights(folder, progress)
    list_weights(json=json)


@weights.default
@weights.command(name="list", sort_key=0)
def list_weights(*, json: bool = False) -> None:
    """Show the pretrained models, their licences, and which are installed.

    Parameters
    ----------
    json
        Print one JSON object.
    """
    states = {model: weights_state(name) for name, model in PRETRAINED_MODELS.items()}
    if json:
        rows = [
            {
                "name": model.name,
                "installed": state == "installed",
                "state": state,
                "size_bytes": model.size_bytes,
                "licence": model.licence,
                "repository": model.repository,
                "revision": model.revision,
                "sha256": {file.name: file.sha256 for file in model.files},
            }
            for model, state in states.items()
        ]
        print_json({"folder": str(weights_folder()), "weights": rows})
        return
    print_table(
        ("name", "state", "size", "licence", "used to"),
        (
            (model.name, state, disk_text(model.size_bytes), model.licence, model.purpose)
            for model, state in states.items()
        ),
    )
    print(f"Kept in {weights_folder()}")
