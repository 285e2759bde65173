import pytest

from engine.core.errors import Cancelled, UserError
from engine.weights.fetching import fetch_weights
from engine.weights.folder import installed_weights, missing_weights_notice, weights_state
from tests.hub import FILES

NAME, WEIGHTS = "dinov2-small", FILES["model.safetensors"]


def test_fetch_asks_for_the_pinned_revision_once_and_says_nothing_of_the_user(hub, cli, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "made-up")
    assert installed_weights(NAME) is None and "weights fetch" in missing_weights_notice(NAME).text
    outcome = cli("weights", "fetch", NAME, "--json")
    assert [row["installed"] for row in outcome.json["weights"]] == [True, False]
    assert "Apache-2.0" in outcome.err and installed_weights(NAME).read_bytes() == WEIGHTS
    fetch_weights(NAME)
    folder = "/facebook/dinov2-small/resolve/ed25f3a31f01632728cabb09d1542f84ab7b0056"
    assert [path for path, _ in hub.requests] == [f"{folder}/{name}" for name in FILES]
    for _, headers in hub.requests:
        assert "made-up" not in str(headers) and "torch" not in str(headers)


@pytest.mark.parametrize("takes_ranges", [True, False])
def test_a_cut_off_download_is_refused_and_then_resumed(hub, cli, takes_ranges):
    hub.cut_after_bytes, hub.takes_ranges = 100_000, takes_ranges
    outcome = cli("weights", "fetch", NAME)
    assert outcome.code == 2 and "goes on from" in outcome.err
    assert installed_weights(NAME) is None and weights_state(NAME) == "partly downloaded"
    hub.cut_after_bytes = None
    assert fetch_weights(NAME).read_bytes() == WEIGHTS
    assert hub.requests[-1][1]["Range"] == "bytes=100000-"


def test_a_stopped_download_keeps_what_came(hub):
    def stop(done, total, activity):
        if done > 1000:
            raise Cancelled

    with pytest.raises(Cancelled):
        fetch_weights(NAME, stop)
    assert weights_state(NAME) == "partly downloaded"
    assert fetch_weights(NAME).read_bytes() == WEIGHTS


@pytest.mark.parametrize("served", [WEIGHTS[::-1], WEIGHTS * 2, b"<html>Please log in</html>"], ids=len)
def test_a_damaged_download_is_thrown_away(hub, served):
    hub.files["model.safetensors"] = served
    with pytest.raises(UserError, match="checksum"):
        fetch_weights(NAME)
    assert weights_state(NAME) == "not installed"
    hub.files = FILES
    assert fetch_weights(NAME).read_bytes() == WEIGHTS


def test_a_refusal_or_a_wrong_name_gives_the_remedy(hub, cli):
    hub.status = 403
    refused, unknown = cli("weights", "fetch"), cli("weights", "fetch", "sam")
    assert refused.code == 2 and "HTTP 403" in refused.err and "weights add" in refused.err
    assert unknown.code == 2 and "sam2.1-hiera-tiny" in unknown.err


def test_weights_damaged_on_disk_are_not_used_and_are_fetched_again(hub):
    path = fetch_weights(NAME)
    path.write_bytes(WEIGHTS[::-1])
    assert installed_weights(NAME) is None and weights_state(NAME) == "damaged"
    assert fetch_weights(NAME).read_bytes() == WEIGHTS


def test_add_knows_files_by_content_and_refuses_a_cut_off_copy(hub, cli, tmp_path):
    stick = tmp_path / "stick"
    (stick / "from IT").mkdir(parents=True)
    assert "no undamaged file" in cli("weights", "add", stick).err
    (stick / "from IT" / "config (1).json").write_bytes(FILES["config.json"])
    (stick / "model (1).safetensors").write_bytes(WEIGHTS[:-1])
    outcome = cli("weights", "add", stick)
    assert outcome.code == 2 and "model.safetensors is missing, cut off or damaged" in outcome.err
    assert not (tmp_path / "weights").exists()
    (stick / "model (1).safetensors").write_bytes(WEIGHTS)
    assert cli("weights", "add", stick).code == 0
    assert installed_weights(NAME).read_bytes() == WEIGHTS and not hub.requests
