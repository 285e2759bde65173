"""Times the viewer's real widgets on a 512x512x300 CT and a four-channel brain, both phantoms.

    xvfb-run -a -s "-screen 0 1366x768x24" python -m tests.benchmarks.viewer [--prompts | --napari PYTHON]

A time runs from the input event until the X server has the new picture. `--napari` names the Python of
an environment that has napari and a Qt binding, and times it on the same arrays. `--prompts` times
prompts with the pretrained weights instead, and scrolling while slices are encoded. Exits 1 on a miss.
"""

import argparse
import itertools
import json
import subprocess
import sys
import tempfile
import threading
import time
from collections import defaultdict
from pathlib import Path

import numpy as np
import psutil

PHANTOMS = {  # shape, spacing in mm, channels, number type
    "ct": ((512, 512, 300), (0.7, 0.7, 1.0), ("CT",), np.int16),
    "brain": ((240, 240, 155), (1.0, 1.0, 1.0), ("FLAIR", "T1", "T2", "PD"), np.float32),
}
CASES = ("1", "2", "3")
WINDOW_PX = (1296, 740)  # a 1366x768 screen, less the navigation rail and the status bar
BRUSH_MM = 10
FRAME_MS, NEXT_CASE_MS, PROMPT_MS, MEMORY_FACTOR, SPEED_UP = 16, 100, 100, 3, 2


def make_project(folder, name):
    """A noisy body with a liver-sized label and two smaller ones, stored in DICOM's axis order."""
    from engine.imaging.grid import Grid
    from engine.project.project import Project
    from engine.project.records import Channel

    shape, spacing, channels, number_type = PHANTOMS[name]
    grid = Grid.from_affine(shape, np.diag([-spacing[0], -spacing[1], spacing[2], 1]))
    x, y = np.meshgrid(*(np.linspace(-1, 1, size) for size in shape[:2]), indexing="ij")
    noise = np.random.default_rng(0).normal(0, 20, (8, *shape[:2]))
    scan, mask = np.empty(shape, number_type, order="F"), np.zeros(shape, np.uint8, order="F")
    for index, z in enumerate(np.linspace(-1, 1, shape[2])):
        for label, (centre_x, centre_y, radius) in enumerate(
            [(-0.3, 0, 0.45), (0.5, 0.2, 0.2), (0.3, -0.4, 0.1)], 1
        ):
            mask[:, :, index][(x - centre_x) ** 2 + (y - centre_y) ** 2 + z**2 < radius**2] = label
        tissue = 40 + 30 * mask[:, :, index] + noise[index % 8]
        scan[:, :, index] = np.where(x**2 + 1.5 * y**2 < 0.8, tissue, -1000 if name == "ct" else 0)
    project = Project.open_or_create(folder)
    for case_id in CASES:
        project.add_case(case_id, case_id, [(Channel(name=each, grid=grid), scan) for each in channels], mask)
    np.save(folder / "mask.npy", mask)


def summary(times_ms):
    return {"median": float(np.median(times_ms)), "p95": float(np.percentile(times_ms, 95))}


def time_prompts(screen, application, timed, wait_until):
    """Prompts on slices that the resting pointer has had encoded, each until its preview is on show."""
    from PySide6.QtCore import QEventLoop

    from engine.editing.edits import box_around
    from gui.viewer.views.geometry import AXIAL, CORONAL
    from tests.gui.viewer.driver import MOVE, NO_BUTTON, drag_voxels, mouse, wheel

    state, axial, times = screen.state, screen.views.planes[AXIAL], defaultdict(list)
    shape = np.array(state.grid.shape_ijk)

    def voxel(*place):
        """From the phantom's own coordinates."""
        return tuple(np.rint((np.multiply(place, (-1, -1, 1)) + 1) / 2 * (shape - 1)).astype(int).tolist())

    def rest(seconds):
        until_s = time.perf_counter() + seconds
        wait_until(lambda: time.perf_counter() > until_s)

    def answered(*voxels):
        drag_voxels(axial, *voxels)
        while not any(layer.labels_in(box_around(np.array(voxels))).any() for layer in state.overlays[1:]):
            application.processEvents(QEventLoop.ProcessEventsFlag.WaitForMoreEvents)
        application.processEvents()

    screen.commands.choose_tool("click")
    wait_until(lambda: screen.assistant.prompt_network.network or screen.assistant.prompt_network.is_missing)
    assert screen.assistant.prompt_network.network, "Run `segladder weights fetch` first."
    for z in np.linspace(-0.08, 0.08, 10):
        for name, tool, label, places in (
            ("correcting click", "click", 1, [(-0.3, 0.48, z)]),
            ("first click", "click", 3, [(0.5, 0.2, z)]),
            ("box", "box", 3, [(0.28, -0.02, z), (0.72, 0.42, z)]),
        ):
            voxels = [voxel(*place) for place in places]
            screen.labels.select(label)
            screen.commands.choose_tool("click")
            state.move_cursor(voxels[0])
            mouse(axial, MOVE, axial.projection.position_of(voxels[0]), NO_BUTTON)
            rest(0.8)
            screen.commands.choose_tool(tool)
            times[name].append(timed(answered, *voxels))
            state.tool.reset()
    state.move_cursor(voxel(-0.3, 0, 0))
    drag_voxels(axial, voxel(-0.75, -0.45, 0), voxel(0.15, 0.45, 0))
    drag_voxels(screen.views.planes[CORONAL], voxel(-0.75, 0, -0.45), voxel(0.15, 0, 0.45))
    for sign in itertools.cycle([1] * 25 + [-1] * 25):
        if not state.tool.is_working:
            break
        times["slice, encoding"].append(timed(wheel, axial, 120 * sign))
        rest(0.01)
    return times


def time_viewer(folder, clock, prompts):
    from PySide6.QtCore import QPointF
    from PySide6.QtWidgets import QApplication

    from engine.project.project import Project
    from gui.common.theme import apply_theme
    from gui.common.workspace import CaseRequest, Workspace
    from gui.viewer.screen import ViewerScreen
    from gui.viewer.views.geometry import AXIAL
    from tests.gui.viewer.driver import MOVE, PRESS, RELEASE, mouse, wheel

    application = QApplication([])
    apply_theme(application)
    screen = ViewerScreen(Workspace(Project.open(folder)))
    screen.resize(*WINDOW_PX)
    screen.show()

    def timed(action, *arguments):
        start = clock()
        action(*arguments)
        application.sync()
        return (clock() - start) * 1000

    def wait_until(condition):
        while not condition():
            application.processEvents()
            time.sleep(0.005)

    def settle():
        wait_until(lambda: screen.editing.session and screen.views.surface.surface)
        screen.store.wait()

    application.sync()
    process = psutil.Process()
    empty_bytes = peak_bytes = process.memory_info().rss

    def watch_memory():
        nonlocal peak_bytes
        while True:
            peak_bytes = max(peak_bytes, process.memory_info().rss)
            time.sleep(0.01)

    threading.Thread(target=watch_memory, daemon=True).start()
    screen.show_case(CaseRequest(CASES[0], CASES))
    settle()
    volume_bytes = screen.editing.mask.nbytes + sum(each.voxels.nbytes for each in screen.state.channels)
    if prompts:
        times = time_prompts(screen, application, timed, wait_until)
        screen.state.tool.reset()
        screen.shut_down()
        return {"times_ms": {name: summary(each) for name, each in times.items()}}
    axial, times = screen.views.planes[AXIAL], {}

    def scroll(view):
        return [timed(wheel, view, 120 * sign) for sign in [1] * 25 + [-1] * 50 + [1] * 25]

    def paint(name):
        moves, undos, ends = [], [], []
        centre, reach = QPointF(axial.rect().center()), axial.height() / 4
        for stroke in range(20):
            angles = stroke + np.linspace(0, 1.5, 16)
            path = [centre + QPointF(np.cos(angle), np.sin(angle)) * reach for angle in angles]
            mouse(axial, PRESS, path[0])
            moves += [timed(mouse, axial, MOVE, position) for position in path[1:]]
            ends.append(timed(mouse, axial, RELEASE, path[-1]))
            assert screen.editing.session.editor.can_undo
            undos.append(timed(screen.bound["undo"].trigger))
        times.update({f"{name} move": moves, f"{name} release": ends, f"{name} undo": undos})

    for plane, view in screen.views.planes.items():
        times[f"{plane.name.lower()} slice"] = scroll(view)
    screen.commands.choose_tool("brush")
    screen.commands.set_brush_mm(BRUSH_MM)
    screen.labels.select(3)
    paint("brush")
    screen.bound["ball"].trigger()
    paint("3D brush")
    screen.views.toggle_maximised(axial)
    application.sync()
    times["maximised slice"] = scroll(axial)
    screen.views.toggle_maximised(axial)
    surface = screen.views.surface
    mouse(surface, PRESS, QPointF(0, 0))
    times["3D rotation"] = [timed(mouse, surface, MOVE, QPointF(5 * step, step)) for step in range(1, 40)]
    next_case_ms = []
    for case_id in CASES[1:]:
        screen.bound["redo"].trigger()  # so that leaving has strokes to save
        next_case_ms.append(timed(screen.bound["next_case"].trigger))
        assert screen.editing.session.case.id == case_id
        settle()
    screen.shut_down()
    return {
        "times_ms": {name: summary(each) for name, each in times.items()},
        "next_case_ms": max(next_case_ms),
        "memory_factor": (peak_bytes - empty_bytes) / volume_bytes,
    }


def time_napari(python, folder, name):
    from engine.project.project import Project

    scan_path = Project.open(folder).case_folder(CASES[0]) / "scan-0.npy"
    script = Path(__file__).with_name("viewer_napari.py")
    brush_voxels = round(BRUSH_MM / PHANTOMS[name][1][0])
    return output_of(python, "-P", script, scan_path, folder / "mask.npy", brush_voxels, *WINDOW_PX)


def output_of(*command):
    done = subprocess.run(list(map(str, command)), stdout=subprocess.PIPE, text=True, check=True)
    return json.loads(done.stdout.splitlines()[-1])


def report(name, ours, napari):
    """Prints the figures, and returns the targets that were missed."""
    missed = []

    def line(text, what, met):
        print(f"  {text}{'' if met else '   MISSED'}")
        missed.extend([] if met else [f"{name}: {what}"])

    print(f"{name}: median / 95th percentile")
    for action, ms in ours["times_ms"].items():
        untargeted = action.endswith(("release", "rotation"))
        line(
            f"{action:18} {ms['median']:6.1f} / {ms['p95']:6.1f} ms",
            action,
            untargeted or ms["p95"] < (PROMPT_MS if action.endswith(("click", "box")) else FRAME_MS),
        )
    if "next_case_ms" not in ours:
        return missed
    line(
        f"preloaded case     {ours['next_case_ms']:6.1f} ms at worst",
        "next case",
        ours["next_case_ms"] < NEXT_CASE_MS,
    )
    factor = ours["memory_factor"]
    line(f"peak memory        {factor:6.2f} x one case's volumes", "memory", factor < MEMORY_FACTOR)
    for action, times_ms in napari.get("times_ms", {}).items():
        ms = summary(times_ms)
        ratio = ms["median"] / ours["times_ms"][action]["median"]
        text = f"napari {napari['version']} {action}: {ms['median']:.1f} / {ms['p95']:.1f} ms ({ratio:.1f}x)"
        line(text, f"{action} against napari", ratio >= SPEED_UP)
    return missed


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--napari", metavar="PYTHON")
    parser.add_argument("--prompts", action="store_true")
    parser.add_argument("--only", choices=PHANTOMS)
    parser.add_argument("--cpu", action="store_true", help="time the GUI thread's CPU, for a busy machine")
    parser.add_argument("--measure", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.measure:  # in a process of its own, so that its memory is only the viewer's
        clock = time.thread_time if options.cpu else time.perf_counter
        print(json.dumps(time_viewer(options.measure, clock, options.prompts)))
        return 0
    missed = []
    for name in [options.only] if options.only else PHANTOMS:
        with tempfile.TemporaryDirectory() as temporary:
            folder = Path(temporary)
            make_project(folder, name)
            ours = output_of(sys.executable, "-m", __spec__.name, "--measure", folder, *sys.argv[1:])
            missed += report(name, ours, time_napari(options.napari, folder, name) if options.napari else {})
    print(f"Missed: {', '.join(missed)}" if missed else "Every target is met.")
    return int(bool(missed))


if __name__ == "__main__":
    sys.exit(main())
