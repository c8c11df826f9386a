from PyQt6.QtGui import QKeySequence

from retimbre_gui.state.history import History

REDO = QKeySequence.StandardKey.Redo


def test_a_gesture_is_one_step_until_something_else_is_done(qtbot):
    history, values = History(), [0]

    def put(value, gesture):
        before = values[-1]
        history.do("Put", lambda: values.append(before), lambda: values.append(value), gesture)

    for value, gesture in ((1, "a"), (2, "a"), (3, "b"), (4, None), (5, None)):
        put(value, gesture)
    assert values == [0, 1, 2, 3, 4, 5]
    for step in [history.undo] * 4 + [history.redo]:
        step()
    assert values[6:] == [4, 3, 2, 0, 2]


def test_dials_are_undone_and_redone_and_the_style_stays(alone):
    controls, prefs, buttons = alone.app_state.controls, alone.app_state.prefs, alone.window.history
    assert not buttons.undo.isEnabled()
    strength = alone.window.try_.sound.dials.rows["strength"]
    for step in (30, 20, 10):
        strength.slider.setValue(step)
    controls.set("tone", 0.25)
    alone.choose("birds")
    assert "Undo: Change tone" in buttons.undo.toolTip()
    alone.press("Ctrl+Z")
    assert (prefs.style, prefs.settings) == ("birds", {"strength": 0.1})
    alone.click(buttons.undo)
    assert prefs.settings == {}
    assert strength.control.value() == controls.values["strength"] != 0.1
    alone.press(REDO)
    alone.click(buttons.redo)
    assert prefs.settings == {"strength": 0.1, "tone": 0.25}
    assert not buttons.redo.isEnabled()
