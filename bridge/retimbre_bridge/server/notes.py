"""MIDI clips from clients that can write no file. Their notes come in pages, and are kept as a MIDI file."""

import hashlib
import io
import re
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import mido
from cachetools import LRUCache

from retimbre.audio.encode import slug
from retimbre.errors import RetimbreError
from retimbre.score.events import MAX_NOTES
from retimbre.settings import MAX_SECONDS, Setting
from retimbre.system.files import files_within, write_whole
from retimbre_bridge.protocol import MAX_WAITING, discard
from retimbre_bridge.server.arguments import Arguments, bad_request, whole

_TICKS_PER_BEAT = 15_360
_MOST_BEATS = 2**28 // _TICKS_PER_BEAT  # what a MIDI file's time can count
_KEPT = 2 * MAX_WAITING  # files: more than jobs can wait for
_TEMPO = Setting(name="tempo", low=4, high=1000)
_Note = tuple[float, float, int, int]


@dataclass
class _Clip:
    """A clip whose pages are arriving.

    `header` is what all its pages state alike. Once it is whole, it keeps only its `last_page`, and has a `path`.
    """

    header: tuple[object, ...]
    notes: list[_Note] = field(default_factory=list)
    page_ends: list[int] = field(default_factory=list)
    last_page: str | None = None
    path: Path | None = None


def _parsed(text: str, beats: float) -> list[_Note]:
    notes = []
    for words in filter(None, text.split(",")):
        try:
            start, length, key, velocity = map(float, words.split(":"))
        except ValueError:
            start = length = key = velocity = -1
        if not (0 <= start <= beats and length >= 0 and 0 <= key <= 127 and 0 < velocity <= 127):
            raise bad_request(f"{words[:40]!r} is not a note of this clip. Send START:LENGTH:KEY:VELOCITY, in beats.")
        notes.append((start, min(start + length, beats), round(key), max(round(velocity), 1)))
    return notes


def _midi(notes: list[_Note], tempo: float, beats: float, channel: int) -> bytes:
    events = []
    for start, end, key, velocity in notes:
        first = round(start * _TICKS_PER_BEAT)
        events += [(first, velocity, key), (max(round(end * _TICKS_PER_BEAT), first + 1), 0, key)]
    track, now = mido.MidiTrack([mido.MetaMessage("set_tempo", tempo=mido.bpm2tempo(tempo))]), 0
    for tick, velocity, key in sorted(events):
        track.append(mido.Message("note_on", True, channel=channel, note=key, velocity=velocity, time=tick - now))
        now = tick
    track.append(mido.MetaMessage("end_of_track", time=max(round(beats * _TICKS_PER_BEAT) - now, 0)))
    mido.MidiFile(type=0, ticks_per_beat=_TICKS_PER_BEAT, tracks=[track]).save(file=(data := io.BytesIO()))
    return data.getvalue()


class Clips:
    """The folder of MIDI files that were made from pages.

    It holds more files than can wait in the queue, and they go when the engine does.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._clips = LRUCache[str, _Clip](_KEPT)
        self._files: dict[Path, None] = {}
        """The oldest first."""
        self.close()

    def add_page(self, arguments: Arguments, name: str, *texts: str) -> tuple[int, Path | None]:
        """The page that is wanted next, and the file once it is whole.

        A page takes the place of itself and of all after it, so nothing stays of an earlier clip with the same id.
        """
        tempo = float(_TEMPO.parse(texts[0]))
        beats = float(Setting(name="beats", high=min(MAX_SECONDS * tempo / 60, _MOST_BEATS)).parse(texts[1]))
        pages = whole("pages", texts[3], 1, MAX_NOTES)
        page, text = whole("page", texts[2], 0, pages - 1), texts[4]
        channel = whole("channel", arguments.take("channel") or "1", 1, 16) - 1
        arguments.finish()
        header, clip = (name, tempo, beats, pages, channel), self._clips.get(arguments.id)
        if clip and (clip.header, clip.last_page, pages) == (header, text, page + 1) and clip.path in self._files:
            return pages, clip.path
        if not clip or clip.header != header or clip.path:
            clip = self._clips[arguments.id] = _Clip(header)
        if page > len(clip.page_ends):
            return len(clip.page_ends), None
        notes = clip.notes[: clip.page_ends[page - 1] if page else 0] + _parsed(text, beats)
        if len(notes) > MAX_NOTES:
            raise RetimbreError("too_long", f"The clip has over {MAX_NOTES:,} notes, the limit. Split it.")
        if page + 1 < pages:
            clip.notes, clip.page_ends[page:] = notes, [len(notes)]
            return page + 1, None
        path = self._keep(name, _midi(notes, tempo, beats, channel))
        self._clips[arguments.id] = _Clip(header, last_page=text, path=path)
        return pages, path

    def close(self) -> None:
        for path in files_within(self._folder.parent, f"{self._folder.name}/*/*.mid"):
            if re.fullmatch("[0-9a-f]+", path.parent.name):
                _remove(path)

    def _keep(self, name: str, data: bytes) -> Path:
        """The folder is named by the content, so new notes never change a file that a waiting job will read."""
        path = (
            self._folder / hashlib.sha256(name.encode(errors="replace") + data).hexdigest()[:16] / f"{slug(name)}.mid"
        )
        write_whole(path, data, replace=True)
        self._files.pop(path, None)
        self._files[path] = None
        if len(self._files) > _KEPT:
            del self._files[oldest := next(iter(self._files))]
            _remove(oldest)
        return path


def _remove(path: Path) -> None:
    discard(path)
    with suppress(OSError):
        path.parent.rmdir()
