"""The system programs that some tests check against."""

import shutil

import pytest


def needs_tool(name):
    """Skips only where `make test` cannot install it. Elsewhere its absence is a failure."""
    is_out_of_reach = not shutil.which(name) and not shutil.which("apt-get")
    return pytest.mark.skipif(
        is_out_of_reach, reason=f"needs {name}, which only apt-get installs for `make test`"
    )
