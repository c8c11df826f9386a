"""MIDI clips from clients that can write no file. Their notes come in pages, and are kept as a MIDI file."""

import io
import shutil
from dataclasses import dataclass, field
from pathlib import Path

import mido
from cachetools import LRUCache

from retimbre.audio.encode import slug
from retimbre.errors import RetimbreError
from retimbre.files import write_whole
from retimbre.score.events import MAX_NOTES
from retimbre.settings import MAX_SECONDS, Setting
from retimbre_bridge.protocol import MAX_WAITING
from retimbre_bridge.server.arguments import Arguments, bad_request, whole

_TICKS_PER_BEAT = 15_360
_MOST_BEATS = 2**28 // _TICKS_PER_BEAT  # what a MIDI file's time can count
_TEMPO = Setting(name="tempo", low=4, high=1000)
_Note = tuple[float, float, int, int]


@dataclass
class _Clip:
    notes: list[_Note] = field(default_factory=list)
    pages: int = 0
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


class Clips(LRUCache[str, _Clip]):
    """By id. It holds more than can wait in the queue, and the files go when the engine does."""

    def __init__(self, folder: Path) -> None:
        super().__init__(2 * MAX_WAITING)
        self._folder = folder
        self.close()

    def add_page(self, arguments: Arguments, name: str, *texts: str) -> tuple[int, Path | None]:
        """The page that is wanted next, and the file once it is whole. A page that comes out of turn is passed over."""
        tempo = float(_TEMPO.parse(texts[0]))
        beats = float(Setting(name="beats", high=min(MAX_SECONDS * tempo / 60, _MOST_BEATS)).parse(texts[1]))
        page, pages = whole("page", texts[2], 0, MAX_NOTES), whole("pages", texts[3], 1, MAX_NOTES)
        channel = whole("channel", arguments.take("channel") or "1", 1, 16) - 1
        arguments.finish()
        clip = self.setdefault(arguments.id, _Clip())
        if page == clip.pages < pages:
            if len(notes := clip.notes + _parsed(texts[4], beats)) > MAX_NOTES:
                raise RetimbreError("too_long", f"The clip has over {MAX_NOTES:,} notes, the limit. Split it.")
            if page + 1 == pages:
                path = self._folder / arguments.id.encode().hex() / f"{slug(name)}.mid"
                write_whole(path, _midi(notes, tempo, beats, channel), replace=True)
                clip.path, notes = path, []
            clip.notes, clip.pages = notes, page + 1
        return clip.pages, clip.path

    def popitem(self) -> tuple[str, _Clip]:
        id_, clip = super().popitem()
        if clip.path:
            shutil.rmtree(clip.path.parent, ignore_errors=True)
        return id_, clip

    def close(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)
