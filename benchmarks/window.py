"""How soon the window opens and auditions are ready, and the longest that each action holds it up.

Run `python benchmarks/window.py [LOOP]` on a desktop, or under `xvfb-run`. It opens a window with the factory's styles
and auditions LOOP's first 8 s, or a synthetic stereo loop, and edits its notes. Then it opens another with 500 more
styles, and edits 5,000 notes. Each works in a temporary home with an engine of its own. It plays nothing, and exits
non-zero if a target is missed.
"""

import multiprocessing
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

if TYPE_CHECKING:
    from retimbre_gui.views.window import Window

PRESETS, OPEN_TARGET_S, STALL_TARGET_S = 500, 2.0, 0.1
NOTES, EDITS, FOLLOW_TARGET_S = 5000, 20, 0.2
STYLES, LOOP_S, FIRST_TARGET_S, ALL_TARGET_S = 24, 8, 1.0, 10.0
_PATIENCE_S = 300
Action = tuple[str, Callable[[], object], Callable[[], object]]
"""Its title, what the user does, and whether the work that follows is done."""


def write_loop(path: Path, source: Path | None) -> None:
    import numpy as np
    import soundfile

    from retimbre.demo import RATE, keys, play

    if source:
        rate = soundfile.info(source).samplerate
        soundfile.write(path, soundfile.read(source, LOOP_S * rate)[0], rate, "FLOAT")
        return
    lead = play([(step / 4, 0.2, 69 + (0, 3, 7, 10, 5)[step % 5]) for step in range(4 * LOOP_S)], keys, LOOP_S).samples
    chords = play(
        [(bar * 2, 1.9, key - bar) for bar in range(LOOP_S // 2) for key in (45, 57, 64)], keys, LOOP_S
    ).samples
    soundfile.write(path, np.stack([lead + chords / 2, lead / 2 + chords], 1), RATE, "FLOAT")


def add_presets(home: Path) -> None:
    import numpy as np
    import soundfile

    from retimbre.demo import demo_melody
    from retimbre.styles.examples import gather
    from retimbre.styles.format import SUFFIX, Preset
    from retimbre.styles.library import Library, file_stem

    melody, folder = demo_melody(), Library(home).folder
    examples = gather([melody])[0]
    folder.mkdir()
    for number in range(PRESETS):
        preset = Preset(f"style {number}", examples, (f"tag {number % 20}",))
        (folder / (file_stem(preset.name) + SUFFIX)).write_bytes(preset.to_bytes())
    soundfile.write(home / "short.wav", melody.samples, melody.rate)
    soundfile.write(home / "long.wav", np.tile(melody.samples[:, None], (60, 2)), melody.rate)
    (home / "window.json").write_text('{"view": "Library"}')


def longest_stall(action: Callable[[], object], done: Callable[[], object], settle_s: float = 0.3) -> float:
    """The longest gap between the ticks of a 2 ms timer, from the action until its work is done and drawn."""
    from PyQt6.QtCore import QEventLoop, Qt, QTimer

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
        raise TimeoutError
    return max(later - earlier for earlier, later in pairwise(ticks))


def stall_of(actions: list[Action]) -> float:
    stalls = []
    for title, action, done in actions:
        print(f"{title:34}", end="", flush=True)
        stalls.append(longest_stall(action, done))
        print(f"{stalls[-1] * 1000:7.0f} ms", flush=True)
    return max(stalls)


def at_once() -> bool:
    return True


def dial(window: "Window", name: str, value: float) -> Callable[[], object]:
    from retimbre_gui.widgets.basic import Number

    return lambda: cast(Number, window.try_.sound.dials.rows[name].control).setValue(value)


def met(title: str, seconds: float, target: float) -> bool:
    print(f"{title}: {seconds:.3f} s (target {target:g} s).{' MISSED' * (seconds > target)}")
    return seconds <= target


def edit_delays(window: "Window") -> list[float]:
    """From each edit to its sound being side B. They come 0.1 to 0.35 s apart."""
    from retimbre_gui.state.auditions import Audition

    session, editor, delays = window.app_state.session, window.app_state.editor, []

    def sounds() -> bool:
        audition, ab_loop = session.audition, session.ab_loop
        return isinstance(audition, Audition) and ab_loop is not None and ab_loop.patch is audition.patch

    longest_stall(window.try_.stage.edit.click, lambda: editor.notes is not None and sounds())
    edits = (partial(editor.nudge, semitones=2), partial(editor.nudge, 1), partial(editor.stretch, 1), editor.delete)
    for number in range(EDITS):
        editor.select([number * 7 % len(editor.notes or ())])
        before, began = session.audition, time.perf_counter()
        longest_stall(edits[number % len(edits)], sounds, 0)
        if session.audition is not before:  # a hit has no length to stretch
            delays.append(time.perf_counter() - began)
        longest_stall(at_once, at_once, 0.1 + 0.013 * number)
    window.try_.stage.edit.click()
    return sorted(delays)


def roll_actions(window: "Window") -> list[Action]:
    """On the open clip, with its own notes repeated at other keys until there are NOTES."""
    import numpy as np
    from PyQt6.QtCore import QPoint, Qt
    from PyQt6.QtTest import QTest

    app_state, stage = window.app_state, window.try_.stage
    session, editor, roll, exported = app_state.session, app_state.editor, stage.roll, list[Path]()

    def multiply() -> None:
        heard = editor.notes
        assert heard is not None
        notes = heard.only([])
        for copy in range(-(-NOTES // len(heard))):
            notes = notes.plus(heard.moved(slice(None), 0, copy * 3 - 12))
        editor.apply("Multiply", notes.only(np.arange(NOTES)).packed())
        session.set_region(None)
        roll.fit()

    def drag(along: float, by: QPoint) -> None:
        """The first note, from that share of its length."""
        assert editor.notes is not None
        left, top, right, bottom = (edge[0] for edge in roll.axes.boxes(editor.notes))
        place = QPoint(int(left + (right - left) * along), int((top + bottom) / 2))
        mouse: Any = QTest  # whose stubs take its static methods for others
        mouse.mousePress(roll, Qt.MouseButton.LeftButton, pos=place)
        mouse.mouseMove(roll, place + by)
        roll.repaint()
        mouse.mouseRelease(roll, Qt.MouseButton.LeftButton, pos=place + by)

    def heard() -> object:
        return session.audition

    return [
        ("Open the piano roll", stage.edit.click, lambda: editor.notes is not None),
        (f"Show {NOTES:,} notes", multiply, heard),
        ("Type a tempo", lambda: stage.tempo.setValue(120), at_once),
        ("Select them all", editor.select_all, at_once),
        ("Drag them", lambda: drag(0.5, QPoint(6, -20)), heard),
        ("Lengthen them", partial(editor.stretch, 1), heard),
        ("Quantize them", editor.quantize, heard),
        ("Snap them to a scale", stage.roll_bar.snap.click, heard),
        ("Split them", partial(editor.split, 60.2), heard),
        ("Select 100", partial(editor.select, np.arange(100)), at_once),
        ("Join them", editor.join, heard),
        ("Zoom in", partial(roll.zoom, 15), at_once),
        ("Scroll", partial(roll.pan, 300, 20), at_once),
        ("Export them as MIDI", partial(editor.export, None, exported.append), lambda: exported),
        ("Select them all", editor.select_all, at_once),
        ("Delete them", editor.delete, heard),
        ("Undo", app_state.history.undo, heard),
        ("Close the piano roll", stage.edit.click, heard),
    ]


def measure_auditions(window: "Window", home: Path, _: float) -> bool:
    """The clip is dropped once the window has settled after its launch, which analyses only the chosen style."""
    from retimbre_gui.state.auditions import Audition

    app_state, try_ = window.app_state, window.try_
    session, auditions, controls = app_state.session, app_state.auditions, app_state.controls

    def all_ready() -> bool:
        return sum(try_.styles.list.ready.values()) >= STYLES

    def heard() -> bool:
        return isinstance(session.audition, Audition)

    longest_stall(at_once, lambda: controls.styles and not auditions.busy and app_state.connection.state == "idle")
    assert len(controls.listed) >= STYLES, f"the factory has fewer than {STYLES} styles"
    dropped = time.perf_counter()
    stall = longest_stall(lambda: try_.take_files([home / "loop.wav"]), heard, 0)
    first = time.perf_counter() - dropped
    stall = max(stall, longest_stall(at_once, all_ready, 0))
    everything = time.perf_counter() - dropped
    print(f"{'Drop the loop, and audition all':34}{stall * 1000:7.0f} ms")
    delays = edit_delays(window)
    print(f"The sound follows an edit in {delays[len(delays) // 2] * 1000:.0f} ms, at the median of {len(delays)}")
    actions: list[Action] = [
        *(("Step to the next style", lambda: controls.step(1), heard) for _ in range(3)),
        ("Move Mix", dial(window, "mix", 0.5), heard),
        ("Move Tone, and audition all", dial(window, "tone", 0.5), all_ready),
        ("Type a tempo", lambda: try_.stage.tempo.setValue(120), at_once),
        ("Show Advanced", try_.sound.dials.advanced.click, at_once),
        ("Blend", lambda: controls.choose(None, controls.listed[0].name), heard),
        ("Keep", try_.sound.keep.click, lambda: session.take),
        (
            "Save as style",
            lambda: controls.save_style("found", home, at_once),
            lambda: app_state.library_model.find("found"),
        ),
    ]
    stall = max(stall, stall_of(actions))
    return all([
        met("The first audition", first, FIRST_TARGET_S),
        met(f"{STYLES} auditions", everything, ALL_TARGET_S),
        met("The slowest sound of an edit", delays[-1], FOLLOW_TARGET_S),
        met("The longest stall", stall, STALL_TARGET_S),
    ])  # fmt: skip


def measure_library(window: "Window", home: Path, launched: float) -> bool:
    app_state, library, try_, training = window.app_state, window.library, window.try_, window.training
    session, cards, library_model, kit = app_state.session, library.cards, app_state.library_model, app_state.kit
    longest_stall(at_once, lambda: len(cards.entries) >= PRESETS, 0)
    window.repaint()
    opened = time.time() - launched

    def named(name: str) -> Callable[[], object]:
        return lambda: app_state.library_model.find(name)

    def is_pinned() -> bool:
        return window.kit.pads["clap"].caption.startswith("Pinned")

    def learn() -> None:
        training.new.steps.setValue(20)
        training.new.learn.click()

    actions: list[Action] = [
        (
            "First spectrograms, engine loading",
            at_once,
            lambda: app_state.connection.state == "idle" and cards.spectrograms,
        ),
        ("Scroll to the end", cards.scrollToBottom, lambda: cards.entries[-1].path in cards.spectrograms),
        ("Search", lambda: library.search.setText("style 4"), lambda: library.transport.ab_loop),
        ("Clear the search", library.search.clear, at_once),
        ("Drop audio on the library", lambda: library.take_files([home / "short.wav"]), named("short")),
        ("Rename", lambda: app_state.library_model.rename("short", "mine"), named("mine")),
        ("Duplicate", library.duplicate.click, named("mine 2")),
        ("Delete", library.delete.click, lambda: not app_state.library_model.find("mine 2")),
        ("Undo", app_state.library_model.undo_delete, named("mine 2")),
        *((f"Show {name}", tab.click, at_once) for name, tab in reversed(window.tabs.items())),
        ("Star a style", lambda: library_model.toggle_star("mine"), lambda: cards.entries[0].starred),
        ("Open a kit", lambda: library.kit_pressed.emit("studio-kit"), lambda: kit.kit and kit.kit.strokes),
        ("Pin a pad", lambda: kit.pin("clap", 0, 0, 9000), is_pinned),
        ("Hit it", lambda: kit.hit("clap"), at_once),
        ("Undo the pin", app_state.history.undo, lambda: not is_pinned()),
        ("Go back to Try", lambda: library.try_pressed.emit("erhu"), lambda: session.audition),
        ("Open the list of blends", try_.sound.other.showPopup, at_once),
        ("Close it", try_.sound.other.hidePopup, at_once),
        ("Drop a 5-minute stereo clip", lambda: try_.take_files([home / "long.wav"]), lambda: session.spectrogram),
        ("Choose a region", lambda: try_.stage.timeline.selected.emit((60, 65)), lambda: session.audition),
        ("Search the styles", lambda: try_.styles.search.setText("style"), at_once),
        ("Step to the next style", lambda: app_state.controls.step(1), lambda: session.audition),
        ("Move a dial", dial(window, "strength", 0.5), lambda: session.audition),
        ("Keep", try_.sound.keep.click, lambda: session.take),
        ("Switch A/B", try_.stage.before.click, at_once),
        *roll_actions(window),
        ("Switch theme", window.switch_theme, at_once),
        ("Resize", lambda: window.resize(1600, 900), at_once),
        ("Go to Training", lambda: window.go("Training"), at_once),
        ("Drop an example", lambda: training.take_files([home / "short.wav"]), at_once),
        ("Learn", learn, lambda: app_state.runs.watched and app_state.runs.watched.ended),
    ]
    stall = stall_of(actions)
    return all(
        [met(f"Opening with {PRESETS} styles", opened, OPEN_TARGET_S), met("The longest stall", stall, STALL_TARGET_S)]
    )


def measure(how: Callable[["Window", Path, float], bool], home: Path, launched: float) -> None:
    """Runs in a fresh process, so that opening includes starting Python and every import."""
    from PyQt6.QtWidgets import QApplication

    from retimbre_gui.app import open_window

    application = QApplication([])
    window = open_window(home)
    try:
        sys.exit(not how(window, home, launched))
    finally:
        window.close()
        application.quit()


def main() -> int:
    from retimbre_bridge.client import Client

    missed = False
    for how in (measure_auditions, measure_library):
        with tempfile.TemporaryDirectory() as folder:
            home = Path(folder)
            if how is measure_library:
                add_presets(home)
            else:
                write_loop(home / "loop.wav", Path(sys.argv[1]) if sys.argv[1:] else None)
            Client(home).start(port=0)  # it loads while the window opens, as on a first launch
            try:
                process = multiprocessing.get_context("spawn").Process(target=measure, args=(how, home, time.time()))
                process.start()
                process.join()
                missed |= process.exitcode != 0
            finally:
                Client(home).stop()
    return missed


if __name__ == "__main__":
    sys.exit(main())
