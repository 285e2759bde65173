from .running import OUTPUT_NAMES as OUTPUT_NAMES
from .running import open_demo_project as open_demo_project
from .running import run_demo as run_demo
