"""How much of the machine this process may use. A scheduler or `taskset` often allows only a part."""

import os


def usable_processors() -> int:
    """Counts each hyperthread."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def usable_cores() -> int:
    """For arithmetic, which gains nothing from a second hyperthread."""
    import psutil

    return min(usable_processors(), psutil.cpu_count(logical=False) or usable_processors())
