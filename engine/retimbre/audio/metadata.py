"""What a DAW needs to put audio back in its place, whatever file it came from. Positions are in frames."""

from dataclasses import dataclass, replace
from typing import Self

FORWARD = 0  # a loop's mode
_LFE = 0x8  # its bit in a WAV channel mask
_USUAL_SPEAKERS = {1: 0x4, 2: 0x3, 6: 0x3F, 8: 0x63F}  # mono, stereo, 5.1 and 7.1
_ON_THE_BEAT_S = 0.01  # by which a loop may miss a whole count of beats


@dataclass(frozen=True)
class Cue:
    """A marker, or with a `length` a region. No format says how its `label` is encoded, so it stays bytes."""

    frame: int
    label: bytes = b""
    length: int = 0


@dataclass(frozen=True)
class Loop:
    """A sampler's loop. `stop` is one past its last frame. `mode` is forward, 1 for ping-pong, or 2 for backward."""

    start: int
    stop: int
    mode: int = FORWARD
    plays: int = 0


@dataclass(frozen=True)
class Tempo:
    """A host stretches a file that is not a `one_shot`, so that it lasts `beats`."""

    bpm: float
    beats: int = 0
    meter: tuple[int, int] = (4, 4)
    one_shot: bool = False
    acid_flags: int = 0x4
    """How ACID plays it: stretched, and from memory."""

    def lasting(self, seconds: float) -> Self:
        """A length that is no whole count of beats makes it a one-shot, or a host would derive a wrong tempo."""
        beats = round(seconds * self.bpm / 60)
        if beats and abs(beats * 60 / self.bpm - seconds) < _ON_THE_BEAT_S:
            return replace(self, beats=beats)
        return replace(self, beats=0, one_shot=True)


@dataclass(frozen=True)
class Metadata:
    time_reference: int | None = None
    """The first frame's position on the timeline, counted from midnight."""
    origination: bytes = b""
    """The date and time of the recording, as BWF spells them."""
    tempo: Tempo | None = None
    key: int | None = None
    """The root of a musical loop's key, as a MIDI note."""
    scale: int = 3
    """As Apple Loops count: 1 is minor, 2 major, 3 neither, and 4 both."""
    root: float | None = None
    """The pitch of a sampler's note, as a MIDI note with its fine tuning."""
    loops: tuple[Loop, ...] = ()
    cues: tuple[Cue, ...] = ()
    speakers: int | None = None
    """A WAV channel mask, in whose order the channels are. 0 is no speakers, and None is not stated."""
    b_format: bool = False
    """Whether the channels are ambisonic, as in an .amb file."""

    def mask(self, channels: int) -> int:
        return _USUAL_SPEAKERS.get(channels, 0) if self.speakers is None else self.speakers

    def has_usual_speakers(self, channels: int) -> bool:
        """Whether they go without saying, as for mono and stereo."""
        return channels <= 2 and self.speakers in (None, 0, _USUAL_SPEAKERS[channels])

    def lfe(self, channels: int) -> int | None:
        """The LFE's index. A file that holds nothing else has none, since it was given to be restyled."""
        index = (self.mask(channels) & (_LFE - 1)).bit_count()
        return index if self.mask(channels) & _LFE and channels > max(index, 1) else None

    def cut(self, first: int, count: int, *, looped: bool = False) -> Self:
        """For `count` frames from `first` on. A loop that is cut is dropped, unless all that is left is `looped`."""
        loops = [replace(loop, start=loop.start - first, stop=loop.stop - first) for loop in self.loops]
        if looped:
            loops = [replace(one, start=0, stop=count) if one.start <= 0 < count <= one.stop else one for one in loops]
        cues = []
        for cue in self.cues:
            start, stop = max(cue.frame - first, 0), min(cue.frame + cue.length - first, count)
            if start < stop or (start == stop and not cue.length):
                cues.append(replace(cue, frame=start, length=stop - start))
        return replace(
            self,
            time_reference=None if self.time_reference is None else self.time_reference + first,
            loops=tuple(loop for loop in loops if 0 <= loop.start < loop.stop <= count),
            cues=tuple(cues),
        )

    def lasting(self, seconds: float) -> Self:
        return replace(self, tempo=self.tempo and self.tempo.lasting(seconds))

    def transposed(self, semitones: float) -> Self:
        """A root beyond MIDI's range is dropped. A key only names a pitch class, so it moves by octaves to fit."""
        key = None if self.key is None else self.key + round(semitones)
        if key is not None and not 0 < key < 128:
            key = 60 + key % 12
        root = None if self.root is None or not 0 < self.root + semitones <= 127 else self.root + semitones
        return replace(self, key=key, root=root)
