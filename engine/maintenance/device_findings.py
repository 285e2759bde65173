"""What `doctor` says of training and segmenting, from what happened when each device was tried."""

from collections.abc import Mapping, Sequence

from engine.core import GraphicsCard
from engine.maintenance.builds import CudaBuild, suitable_build
from engine.maintenance.findings import Finding, installed_version
from engine.maintenance.remedies import is_bundle, onnxruntime_command, torch_command

_DRIVERS_URL = "https://www.nvidia.com/drivers"
_BUNDLE_ADVICE = "A bundle cannot be changed; the install line in the README brings the right build."


def training_finding(
    cards: Sequence[GraphicsCard], failures: Mapping[str, str], installed: CudaBuild | None
) -> Finding:
    """Where training will run. `failures` has each device that torch sees, and is empty where it worked."""
    wanted = _wanted_build(cards, installed)
    gpus = [name.upper() for name, failure in failures.items() if name != "cpu" and not failure]
    failed = " ".join(f"{name.upper()} failed: {why.rstrip('.')}." for name, why in failures.items() if why)
    if gpus:
        named = f" ({'; '.join(map(str, cards))})" if cards else ""
        text = f"On {', '.join(gpus)}{named}, where a trial ran. {failed}".strip()
        return Finding("Training", text, "advice" if failed else "ok")
    if failures["cpu"]:
        return Finding("Training", failed, "fault", torch_command(wanted, damaged=True))
    if not cards:
        text = f"On the CPU, where a trial ran. {failed}".strip()
        return Finding("Training", text, "advice" if failed else "ok")
    if wanted and wanted != installed:
        cause = "This torch does not suit it." if installed else "This torch is CPU-only."
        return _unused_card("Training", cards[0], wanted, failed or cause, torch_command(wanted))
    cause = "torch does not see it. Restart the computer, and see that CUDA_VISIBLE_DEVICES does not hide it."
    return _unused_card("Training", cards[0], wanted, failed or cause)


def inference_finding(
    cards: Sequence[GraphicsCard], failures: Mapping[str, str], installed: CudaBuild | None
) -> Finding:
    """Where segmenting will run. `failures` has "cpu" and, if onnxruntime is built for it, "cuda"."""
    wanted = _wanted_build(cards, installed)
    packages = [
        f"{name} {found}" for name in ("onnxruntime", "onnxruntime-gpu") if (found := installed_version(name))
    ]
    if failures["cpu"]:
        return Finding("Segmenting", failures["cpu"], "fault", onnxruntime_command(wanted))
    if not cards or failures.get("cuda") == "":
        return Finding(
            "Segmenting", f"On {'CUDA' if cards else 'CPU'} ({', '.join(packages)}), where a trial ran."
        )
    cause = (
        f"CUDA failed: {failures['cuda'].rstrip('.')}."
        if "cuda" in failures
        else "This onnxruntime is CPU-only."
    )
    if wanted != installed:
        cause += " It uses torch's CUDA libraries, so it needs the remedy for training too."
    return _unused_card("Segmenting", cards[0], wanted, cause, onnxruntime_command(wanted))


def _wanted_build(cards: Sequence[GraphicsCard], installed: CudaBuild | None) -> CudaBuild | None:
    """The installed build if it will do, and otherwise the most suitable."""
    if cards and installed and installed.has_code_for(cards[0]) and installed.runs_on_driver_of(cards[0]):
        return installed
    return suitable_build(cards)


def _unused_card(
    topic: str, card: GraphicsCard, wanted: CudaBuild | None, cause: str, command: str | None = None
) -> Finding:
    if not wanted:
        return Finding(topic, f"On the CPU: the {card.name} is too old for every build of torch.", "advice")
    text = f"On the CPU, not the {card}. "
    if wanted.runs_on_driver_of(card):
        text += cause
    else:
        text += f"Update the NVIDIA driver to {wanted.oldest_driver} or later: {_DRIVERS_URL}"
    if command is not None and is_bundle():
        text += f" {_BUNDLE_ADVICE}"
    return Finding(topic, text, "advice", command or "")
