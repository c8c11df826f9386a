"""The process of one plug-in instance's window. `retimbre_bridge.plugin.window` starts it, and is its other end."""

import json
import os
import sys
import threading
from functools import partial

from PyQt6.QtWidgets import QApplication

from retimbre.home import home
from retimbre_bridge.plugin.window import Shown
from retimbre_gui.state.notices import Notices
from retimbre_gui.state.worker import Worker
from retimbre_gui.views.chooser import Chooser
from retimbre_gui.widgets.theme import use_style


def main() -> int:
    application = QApplication(["Retimbre"])
    use_style()
    chooser, courier = Chooser(home(), lambda name: print(json.dumps(name), flush=True)), Worker(Notices())

    def listen() -> None:
        for line in sys.stdin:
            courier.post(partial(chooser.display, Shown(*json.loads(line))))
        courier.post(chooser.close)
        courier.post(application.quit)

    threading.Thread(target=listen, daemon=True).start()
    return application.exec()


if __name__ == "__main__":
    os._exit(main())  # a thread that still reads the input would hold an ordinary exit up
