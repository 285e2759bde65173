import re

import pytest

from engine.cli.app import COMMANDS

NAMES = [name for commands in COMMANDS.values() for name, _, _ in commands]


def test_help_says_what_every_command_does(cli):
    listing = cli("--help").out
    assert [name for name in NAMES if not re.search(rf" {name} +[A-Z]\w+ ", listing)] == []


@pytest.mark.parametrize("name", NAMES)
def test_every_command_loads_and_explains_itself(cli, name):
    outcome = cli(name, "--help")
    assert outcome.code == 0
    assert f"Usage: segladder {name}" in outcome.out
