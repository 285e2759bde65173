import threading
import weakref

from PySide6.QtCore import QObject

from gui.application import collect_on_gui_thread


class Cycle:
    def __init__(self):
        self.itself = self


def test_garbage_made_by_a_worker_is_collected_on_the_gui_thread(qtbot):
    owner, collectors = QObject(), []
    collect_on_gui_thread(owner)

    def litter():
        weakref.finalize(Cycle(), lambda: collectors.append(threading.current_thread()))
        for _ in range(10_000):
            Cycle()

    worker = threading.Thread(target=litter)
    worker.start()
    worker.join()
    qtbot.waitUntil(lambda: bool(collectors))
    assert collectors == [threading.main_thread()]
