"""Runs first in a bundle that carries the pretrained weights, and points segladder at them."""

import os
import sys
from pathlib import Path

os.environ.setdefault("SEGLADDER_WEIGHTS", str(Path(sys._MEIPASS, "weights")))
