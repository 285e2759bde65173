import json
import os
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import settings

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
# A folder that does not exist: a test has weights only if it asks for them, and never the user's own.
os.environ["SEGLADDER_WEIGHTS"] = str(Path(__file__).parent / "no-weights")

settings.register_profile("seeded", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("seeded")

SHARED_DATA = Path(__file__).parents[2] / "shared" / "data"


@pytest.fixture(scope="session")
def real_data():
    if not SHARED_DATA.is_dir():
        pytest.skip("needs the public data sets in ../shared/data")
    return SHARED_DATA


@pytest.fixture(scope="session")
def weights_cache():
    """A weights folder with the real models, which are downloaded once and kept between runs."""
    from filelock import FileLock
    from platformdirs import user_cache_path

    from engine.core.errors import UserError
    from engine.weights.catalogue import PRETRAINED_MODELS
    from engine.weights.fetching import fetch_weights

    folder = user_cache_path("segladder-tests", ensure_exists=True)
    with pytest.MonkeyPatch.context() as patch, FileLock(folder / "fetching.lock"):
        patch.setenv("SEGLADDER_WEIGHTS", str(folder / "weights"))
        try:
            for name in PRETRAINED_MODELS:
                fetch_weights(name)
        except UserError as error:
            pytest.skip(f"needs the pretrained weights: {error}")
    return folder / "weights"


@pytest.fixture(scope="session")
def prompt_network(weights_cache):
    from engine.assist.prompt_network import open_prompt_network

    with pytest.MonkeyPatch.context() as patch:
        _install(weights_cache, patch)
        return open_prompt_network()


@pytest.fixture(params=["edges", pytest.param("pretrained", marks=pytest.mark.slow)])
def either_network(request):
    """Runs a test of prompts without the pretrained network, and with it."""
    return request.getfixturevalue("prompt_network") if request.param == "pretrained" else None


def _install(weights, patch):
    patch.setenv("SEGLADDER_WEIGHTS", str(weights))
    patch.setenv("XDG_CACHE_HOME", str(weights.parent))  # for what is converted from them


@pytest.fixture
def real_weights(weights_cache, monkeypatch):
    """Installs the real pretrained models for this test and the processes that it starts."""
    _install(weights_cache, monkeypatch)
    return weights_cache


@pytest.fixture(autouse=True)
def private_settings(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path_factory.mktemp("config")))


@pytest.fixture(autouse=True)
def ordinary_floats():
    """Training flushes tiny floats to zero, which is meant for a worker's process, not for later tests."""
    yield
    if torch := sys.modules.get("torch"):
        torch.set_flush_denormal(False)


@dataclass
class Outcome:
    code: int
    out: str
    err: str

    @property
    def json(self):
        assert self.code == 0, self.err
        return json.loads(self.out)


@pytest.fixture
def cli(capsys):
    """Runs a command in this process."""
    from main import main

    def run(*arguments):
        capsys.readouterr()
        code = main([str(argument) for argument in arguments])
        return Outcome(code, *capsys.readouterr())

    return run


@pytest.fixture
def instant_training(monkeypatch):
    """Takes the place of the `study` command's workers."""
    from tests.instant_training import InstantPool

    pool = InstantPool()
    monkeypatch.setattr("engine.runner.pool_for", lambda hardware: pool)
    return pool
