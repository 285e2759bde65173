"""`segladder install` and `launcher`."""

import subprocess
from typing import Literal

from engine.cli.output import note
from engine.core import nvidia_cards


def install(*, build: Literal["auto", "cpu", "cu126", "cu130"] = "auto") -> int:
    """Install or update segladder for this computer and its GPU. Run it through uvx, as the README shows.

    Parameters
    ----------
    build
        The build of torch: by default, the one that suits this computer's NVIDIA card and driver.
    """
    from engine.maintenance import CUDA_BUILDS, install_for_user, suitable_build

    cards = nvidia_cards()
    chosen = suitable_build(cards) if build == "auto" else CUDA_BUILDS.get(build)
    torch = f"torch's {chosen.name} build, about 3 GB" if chosen else "torch without CUDA"
    note(f"Found {f'the {cards[0]}' if cards else 'no NVIDIA card'}. Installing segladder with {torch}.")
    program = install_for_user(chosen)
    subprocess.run([program, "launcher"])
    note("Trying each device.")
    status = subprocess.run([program, "doctor"]).returncode
    note("Open segladder from the applications menu, or type `segladder` in a new terminal.")
    return status


def launcher(*, remove: bool = False) -> None:
    """Add segladder to the Start menu, to Launchpad or to the applications menu.

    Parameters
    ----------
    remove
        Remove the entry instead.
    """
    from engine.maintenance import add_launcher, remove_launcher

    if remove:
        remove_launcher()
        print("segladder is no longer in the applications menu.")
    else:
        print(f"segladder is in the applications menu: {add_launcher()}")
