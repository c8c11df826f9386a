"""How soon the window opens with 500 presets, and the longest that each action holds it up.

Run `python benchmarks/window.py` on a desktop, or under `xvfb-run`. It works in a temporary home with an engine of its
own, plays nothing, and exits non-zero if a target is missed.
"""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path
from typing import cast

PRESETS, OPEN_TARGET_S, STALL_TARGET_S = 500, 2.0, 0.1
_PATIENCE_S = 300


def prepare(home: Path) -> None:
    import numpy as np
    import soundfile

    from retimbre.styles.examples import gather
    from retimbre.styles.format import SUFFIX, Preset
    from retimbre.styles.library import Library, file_stem
    from retimbre.synth import demo_melody

    melody, folder = demo_melody(), Library(home).folder
    examples = gather([melody])[0]
    folder.mkdir()
    for number in range(PRESETS):
        preset = Preset(f"style {number}", examples, (f"tag {number % 20}",))
        (folder / (file_stem(preset.name) + SUFFIX)).write_bytes(preset.to_bytes())
    soundfile.write(home / "short.wav", melody.samples, melody.rate)
    soundfile.write(home / "long.wav", np.tile(melody.samples[:, None], (60, 2)), melody.rate)
    (home / "window.json").write_text('{"view": "Library"}')


def measure(home: Path, launched: float) -> bool:
    """Runs in a fresh process, so that opening includes starting Python and every import."""
    from PyQt6.QtCore import QEventLoop, Qt, QTimer
    from PyQt6.QtWidgets import QApplication

    from retimbre_gui.app import open_window
    from retimbre_gui.widgets.basic import Number

    application = QApplication([])
    window = open_window(home)
    app_state, library, try_, training = window.app_state, window.library, window.try_, window.training
    session, cards = app_state.session, library.cards

    def longest_stall(action: Callable[[], object], done: Callable[[], object], settle_s: float = 0.3) -> float:
        """The longest gap between the ticks of a 2 ms timer, from the action until its work is done and drawn."""
        loop, timer, ticks, finished = QEventLoop(), QTimer(), [time.perf_counter()], list[float]()

        def tick() -> None:
            ticks.append(now := time.perf_counter())
            if not finished and done():
                finished.append(now)
            if (finished and now - finished[0] >= settle_s) or now - ticks[0] > _PATIENCE_S:
                loop.quit()

        timer.setTimerType(Qt.TimerType.PreciseTimer)
        timer.timeout.connect(tick)
        timer.start(2)
        action()
        loop.exec()
        if not finished:
            raise TimeoutError(window.message.whole)
        return max(later - earlier for earlier, later in pairwise(ticks))

    longest_stall(lambda: None, lambda: len(cards.entries) >= PRESETS, 0)
    application.processEvents()
    opened = time.time() - launched
    print(f"{'Open, with every style listed':34}{opened:7.2f} s")

    def at_once() -> bool:
        return True

    def named(name: str) -> Callable[[], object]:
        return lambda: app_state.library_model.find(name)

    def learn() -> None:
        training.new.steps.setValue(20)
        training.new.learn.click()

    actions: list[tuple[str, Callable[[], object], Callable[[], object]]] = [
        (
            "First spectrograms, engine loading",
            at_once,
            lambda: app_state.connection.state == "idle" and cards.pictures,
        ),
        ("Scroll to the end", cards.scrollToBottom, lambda: cards.entries[-1].path in cards.pictures),
        ("Search", lambda: library.search.setText("style 4"), lambda: library.transport.ab_loop),
        ("Clear the search", library.search.clear, at_once),
        ("Drop audio on the library", lambda: library.take_files([home / "short.wav"]), named("short")),
        ("Rename", lambda: app_state.library_model.rename("short", "mine"), named("mine")),
        ("Duplicate", library.duplicate.click, named("mine 2")),
        ("Delete", library.delete.click, lambda: not app_state.library_model.find("mine 2")),
        ("Undo", app_state.library_model.undo_delete, named("mine 2")),
        *((f"Show {name}", tab.click, at_once) for name, tab in reversed(window.tabs.items())),
        ("Open the list of styles", try_.style_.showPopup, at_once),
        ("Close it", try_.style_.hidePopup, at_once),
        ("Drop a 5-minute stereo clip", lambda: try_.take_files([home / "long.wav"]), lambda: session.ab_loop),
        ("Choose a region", lambda: try_.timeline.selected.emit((60, 65)), at_once),
        ("Move a dial", lambda: cast(Number, try_.dials.rows["strength"].control).setValue(0.5), at_once),
        ("Render", try_.render_.click, lambda: session.ab_loop and session.ab_loop.patch),
        ("Switch A/B", try_.before.click, at_once),
        ("Switch theme", window.switch_theme, at_once),
        ("Resize", lambda: window.resize(1600, 900), at_once),
        ("Go to Training", lambda: window.go("Training"), at_once),
        ("Drop an example", lambda: training.take_files([home / "short.wav"]), at_once),
        ("Learn", learn, lambda: app_state.runs.watched and app_state.runs.watched.ended),
    ]
    stalls = []
    for title, action, done in actions:
        stalls.append(longest_stall(action, done))
        print(f"{title:34}{stalls[-1] * 1000:7.0f} ms", flush=True)
    window.close()
    print(f"Opened in {opened:.2f} s (target {OPEN_TARGET_S:g} s).", end=" ")
    print(f"Longest stall {max(stalls) * 1000:.0f} ms (target {STALL_TARGET_S * 1000:g} ms).")
    return opened <= OPEN_TARGET_S and max(stalls) < STALL_TARGET_S


def main() -> int:
    if sys.argv[1:]:
        return 0 if measure(Path(sys.argv[1]), float(sys.argv[2])) else 1
    from retimbre_bridge.client import Client

    with tempfile.TemporaryDirectory() as folder:
        prepare(Path(folder))
        Client(Path(folder)).start(port=0)  # it loads while the window opens, as on a first launch
        try:
            return subprocess.run([sys.executable, "-P", __file__, folder, str(time.time())]).returncode
        finally:
            Client(Path(folder)).stop()


if __name__ == "__main__":
    sys.exit(main())
