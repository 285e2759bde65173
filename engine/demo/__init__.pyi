from .outlining import Outline as Outline
from .outlining import draft_a_phantom as draft_a_phantom
from .outlining import prompt_a_phantom as prompt_a_phantom
from .outlining import prompted_phantom_id as prompted_phantom_id
from .running import OUTPUT_NAMES as OUTPUT_NAMES
from .running import open_demo_project as open_demo_project
from .running import run_demo as run_demo
