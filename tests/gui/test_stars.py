"""Starred styles."""

import pytest
from PyQt6.QtCore import QPoint, Qt
from PyQt6.QtTest import QTest

from retimbre.errors import RetimbreError
from retimbre.styles.library import Library


def starred(user):
    return [entry.name for entry in user.app_state.library_model.entries if entry.starred]


def test_starred_styles_come_first_after_a_rename_and_a_restart(no_engine, launch, home):
    library = Library(home)
    library.add(library.entry("water").path, name="zither")
    user = launch(home)
    styles = user.window.try_.styles.list
    styles.scrollToBottom()
    scrolled = styles.verticalScrollBar().value()
    last = styles.visualRect(styles.model().index(len(styles.entries) - 1, 0))
    QTest.mouseClick(styles.viewport(), Qt.MouseButton.LeftButton, pos=QPoint(last.right() - 9, last.center().y()))
    user.until(lambda: styles.entries[0].name == "zither")
    assert styles.chosen == "erhu" and styles.verticalScrollBar().value() == scrolled > 0
    user.select_style("guitar")
    user.press("Ctrl+B")
    user.until(lambda: starred(user) == ["guitar", "zither"])
    user.close()

    library.rename("Zither", "yangqin")
    user = launch(home)
    view = user.go("Library")
    user.click_row(view.shelves, 1)
    assert [entry.name for entry in view.cards.entries] == ["guitar", "yangqin"] and library.entry("guitar").factory
    star = view.cards.visualRect(view.cards.model().index(1, 0)).bottomRight() - QPoint(18, 36)
    QTest.mouseClick(view.cards.viewport(), Qt.MouseButton.LeftButton, pos=star)
    user.until(lambda: starred(user) == ["guitar"])


@pytest.mark.parametrize("text", [b"{", b'{"names": [1]}', b"\xff\xfe"])
def test_damaged_stars_are_named_and_left_as_they_are(home, text):
    library = Library(home)
    library.add(library.entry("water").path, name="zither")
    (home / "stars.json").write_bytes(text)
    with pytest.raises(RetimbreError, match="is damaged"):
        library.star("erhu")
    assert library.rename("zither", "yangqin").name == "yangqin" and "stars.json" in library.scan()[1][0]
    assert (home / "stars.json").read_bytes() == text
