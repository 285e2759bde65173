"""The NVIDIA cards in this machine, as their driver lists them."""

import subprocess
from dataclasses import dataclass
from itertools import zip_longest

from engine.core.notices import Notice

# From the window on Windows, each child process would otherwise open a console.
NO_CONSOLE: int = getattr(subprocess, "CREATE_NO_WINDOW", 0)


@dataclass(frozen=True, slots=True)
class GraphicsCard:
    """One NVIDIA card. Its compute capability is None if the driver is too old to tell."""

    name: str
    driver: str
    capability: float | None

    def __str__(self) -> str:
        return f"{self.name}, driver {self.driver}"


def nvidia_cards() -> list[GraphicsCard]:
    """Every card that nvidia-smi lists, the newest kind first."""
    cards = []
    # Asked apart, since an old driver refuses the whole question for the sake of the second.
    for line, capability in zip_longest(_query("name,driver_version"), _query("compute_cap"), fillvalue=""):
        name, _, driver = line.rpartition(", ")
        if name:
            is_known = capability.replace(".", "", 1).isdigit()
            cards.append(GraphicsCard(name, driver, float(capability) if is_known else None))
    return sorted(cards, key=lambda card: -(card.capability or 0))


def unused_card_notices(job: str) -> list[Notice]:
    """For a job that found no device but the CPU: a warning, if this machine has a card after all."""
    return [
        Notice(
            "unused-card",
            f"{job} runs on the CPU, since this installation cannot use the {card.name}. "
            "`segladder doctor` says why, and gives the remedy.",
        )
        for card in nvidia_cards()[:1]
    ]


def _query(fields: str) -> list[str]:
    try:
        listing = subprocess.check_output(
            ["nvidia-smi", f"--query-gpu={fields}", "--format=csv,noheader"],
            stdin=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            timeout=20,
            creationflags=NO_CONSOLE,
        )
    except (OSError, subprocess.SubprocessError):
        return []
    return [line.strip() for line in listing.decode(errors="replace").splitlines()]
