"""The pretrained models that segladder can use, each pinned by revision and checksum."""

from dataclasses import dataclass

from engine.core import UserError, listed

FEATURE_WEIGHTS = "dinov2-small"
PROMPT_WEIGHTS = "sam2.1-hiera-tiny"
WEIGHTS_FILE = "model.safetensors"
CONFIG_FILE = "config.json"


@dataclass(frozen=True)
class PinnedFile:
    """One file of a model, which is known by its content."""

    name: str
    size_bytes: int
    sha256: str


@dataclass(frozen=True)
class PretrainedModel:
    """A model on the model hub. `purpose` completes the sentence "It lets segladder ..."."""

    name: str
    title: str
    purpose: str
    publisher: str
    licence: str
    repository: str
    revision: str
    files: tuple[PinnedFile, ...]

    @property
    def size_bytes(self) -> int:
        return sum(file.size_bytes for file in self.files)

    @property
    def page_url(self) -> str:
        return f"https://huggingface.co/{self.repository}/tree/{self.revision}"


PRETRAINED_MODELS = {
    model.name: model
    for model in (
        PretrainedModel(
            FEATURE_WEIGHTS,
            "DINOv2 small",
            "learn from fewer labelled cases",
            "Meta",
            "Apache-2.0",
            "facebook/dinov2-small",
            "ed25f3a31f01632728cabb09d1542f84ab7b0056",
            (
                PinnedFile(
                    CONFIG_FILE, 547, "1809f83e3bdb1609a501a610ad4a742f4fd8ae44d72ca4aa0df52d1f2ac8628d"
                ),
                PinnedFile(
                    WEIGHTS_FILE,
                    88_249_960,
                    "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1",
                ),
            ),
        ),
        PretrainedModel(
            PROMPT_WEIGHTS,
            "SAM 2.1 tiny",
            "outline a structure from a click or a box",
            "Meta",
            "Apache-2.0",
            "facebook/sam2.1-hiera-tiny",
            "de431c4043854a71d8101e17995dfe596bf101a5",
            (
                PinnedFile(
                    CONFIG_FILE, 5695, "860aff9751b139d83a4ad7df1e5535416fded533e0ead02625edbefcb9953cce"
                ),
                PinnedFile(
                    WEIGHTS_FILE,
                    155_908_064,
                    "48c14467e5cf9e51870511feb72c89688e82dd74523142c0538b663e193ac2a7",
                ),
            ),
        ),
    )
}


def pretrained_model(name: str) -> PretrainedModel:
    """The table's entry for this name."""
    if name not in PRETRAINED_MODELS:
        raise UserError(f"There are no weights called “{name}”. The names are {listed(PRETRAINED_MODELS)}.")
    return PRETRAINED_MODELS[name]
