"""The part of Live's object model that the device may use. As in Live, a bad write is printed and ignored."""

import json
import re
import struct
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np
import soundfile

from hosts.fakes.interpreter import require

GRID = 3_843_840  # steps in a beat
BOUNDS = ("loop_start", "loop_end", "start_marker", "end_marker")


@dataclass(frozen=True)
class Answers:
    """What is not known for certain of Live and Max. The device has to work whichever way each goes."""

    no_id: object = 0
    nothing: object = ()
    """What `get` gives for an empty text or list."""
    quotes_texts: bool = True
    auto_warps: bool = False
    analysis_ticks: int = 12
    loops_may_pass_the_file: bool = True
    last_tempo_follows_moves: bool = False
    adds_markers: bool = True
    """Live 12.0.15 is said to refuse that, and to move the markers that a clip has."""
    moves_markers: bool = True
    """Live 12.4.3 is said to report success, and change nothing."""
    lists_notes: bool = True
    lane_edges_follow_bounds: bool = True
    volume: str = ""
    shares_ports: bool = True
    recalls_at_load: bool = True
    sends_floats_only: bool = False
    creates_clips: bool = True
    has_take_lanes: bool = True
    tells_set_path: bool = True


USUAL = Answers()
CONTRARY = Answers(
    no_id="id 0",
    nothing=1,
    quotes_texts=False,
    auto_warps=True,
    analysis_ticks=38,
    loops_may_pass_the_file=False,
    last_tempo_follows_moves=True,
    lane_edges_follow_bounds=False,
    volume="Macintosh HD:",
    shares_ports=False,
    recalls_at_load=False,
    sends_floats_only=True,
)


class Refused(Exception):
    pass


def refuse_unless(condition):
    if not condition:
        raise Refused


def on_grid(beat):
    return round(beat * GRID) / GRID


def acid_beats(file):
    _, found, chunk = Path(file).read_bytes().partition(b"acid\x18\0\0\0")
    return struct.unpack_from("<I", chunk, 12)[0] if found else 0


class Node:
    """`gets`, `sets` and `calls` name all that a script may touch."""

    gets = sets = calls = ()

    def __init__(self, song):
        self.song, self.id = song, len(song.nodes) + 1
        song.nodes[self.id] = self

    def set(self, name, value):
        setattr(self, name, value)


class Clip(Node):
    sound = ("warping", "looping", *BOUNDS, "gain", "pitch_coarse", "pitch_fine", "warp_mode", "groove")
    sets = (*sound, "name", "muted")
    gets = (*sets, "is_audio_clip", "is_arrangement_clip", "file_path", "sample_rate", "sample_length")
    gets += ("start_time", "end_time", "warp_markers", "has_envelopes")
    calls = ("add_warp_marker", "move_warp_marker", "remove_warp_marker")

    def __init__(self, song, file, **state):
        """`markers` are (seconds, beat) pairs, and `last_tempo` is in beats a second."""
        super().__init__(song)
        info = soundfile.info(file)
        self.file, self.file_path, self.name = file, song.answers.volume + str(file), ""
        self.sample_rate, self.sample_length, self.seconds = info.samplerate, info.frames, info.duration
        self.is_audio_clip, self.lane, self.warping, self.looping, self.muted, self.has_envelopes = 1, None, 0, 0, 0, 0
        self.gain, self.pitch_coarse, self.pitch_fine, self.warp_mode, self.groove = 0.4, 0, 0, 0, None
        self.markers, self.last_tempo, self.hidden_beats = [(0.0, 0.0)], song.tempo / 60, 0.03125
        self.loop_start, self.loop_end, self.start_time, self.end_time = 0, self.seconds, 0, 0
        vars(self).update(state)
        vars(self).update({"start_marker": self.loop_start, "end_marker": self.loop_end} | state)
        self.brace = (0, 1)  # the loop, while looping is off

    @classmethod
    def load(cls, song, path, **state):
        """A file's first clip is analysed in the background, which then undoes what was done to its timing."""
        refuse_unless(str(path).startswith("/") and Path(path).is_file())
        clip = cls(song, path, **state)
        if path in song.analysed:
            clip.analyse()
        else:
            song.later(song.answers.analysis_ticks, clip.analyse)
        return clip

    def analyse(self):
        self.song.analysed.add(self.file)
        beats, guesses = acid_beats(self.file), self.song.answers.auto_warps
        self.warping = self.looping = int(bool(beats or guesses))
        if beats:
            self.markers, self.last_tempo = [(0, 0), (self.seconds, beats)], beats / self.seconds
        else:
            guess = [(0.11, 0), (0.4, on_grid(1 / 3 + 0.6)), (0.75, on_grid(13 / 7))] if guesses else [(0, 0)]
            self.markers, self.last_tempo = guess, 2.17 if guesses else self.song.tempo / 60
        start, end = (self.markers[0][1], self.beat_at(self.seconds)) if self.warping else (0, self.seconds)
        self.loop_start, self.loop_end, self.start_marker, self.end_marker = start, end, start, end
        self._resize(self.beats())

    @property
    def is_arrangement_clip(self):
        return int(bool(self.lane))

    @property
    def hidden_marker(self):
        seconds, beat = self.markers[-1]
        return seconds + self.hidden_beats / self.last_tempo, beat + self.hidden_beats

    @property
    def warp_markers(self):
        every = [*self.markers, self.hidden_marker]
        return json.dumps({"warp_markers": [{"sample_time": s, "beat_time": b} for s, b in every]})[:32767]

    @property
    def speed(self):
        """Seconds of its file in a beat of the song, if it is not warped."""
        return 60 / self.song.tempo * 2 ** ((self.pitch_coarse + self.pitch_fine / 100) / 12)

    def _line(self):
        (first_s, first_b), (last_s, last_b) = self.markers[0], self.markers[-1]
        second_s, second_b = [*self.markers, (last_s + 1, last_b + self.last_tempo)][1]
        before = (first_s - 1e4, first_b - 1e4 * (second_b - first_b) / (second_s - first_s))
        return np.array([before, *self.markers, (last_s + 1e4, last_b + 1e4 * self.last_tempo)]).T

    def seconds_at(self, beat):
        return float(np.interp(beat, *self._line()[::-1]))

    def beat_at(self, seconds):
        return float(np.interp(seconds, *self._line()))

    def plays(self, beats):
        """The second of its file that it plays, so many beats after it starts."""
        if not self.warping:
            return self.loop_start + beats * self.speed
        at = (self.start_marker if self.looping else self.loop_start) + beats
        if self.looping and at >= self.loop_end:
            at = self.loop_start + (at - self.loop_start) % (self.loop_end - self.loop_start)
        return self.seconds_at(at)

    def beats(self):
        length = self.loop_end - (self.start_marker if self.looping else self.loop_start)
        return length if self.warping else length / self.speed

    def set(self, name, value):
        speed = self.speed
        if name == "warping":
            self.song.later(3, lambda: self._apply_warping(value))
        elif name == "looping":
            self._apply_looping(value)
        elif name in BOUNDS:
            self._move_bound(name, value)
        else:
            refuse_unless(self.warping or name != "warp_mode")
            refuse_unless(not (self.lane and self.lane.track.is_frozen))
            setattr(self, name, value)
            if not self.warping and speed != self.speed:
                self._resize((self.end_time - self.start_time) * speed / self.speed)

    def _move_bound(self, name, value):
        if name == "start_marker" and not self.looping:
            return
        change = {name: value} | ({"start_marker": value} if name == "loop_start" and not self.looping else {})
        state = vars(self) | change
        refuse_unless(state["loop_start"] < state["loop_end"] and state["start_marker"] < state["end_marker"])
        if name == "loop_end" and not self.song.answers.loops_may_pass_the_file:
            refuse_unless((self.seconds_at(value) if self.warping else value) < self.seconds + 1e-3)
        vars(self).update(change)
        if not self.looping and (isinstance(self.lane, Track) or self.song.answers.lane_edges_follow_bounds):
            self._resize(self.beats())

    def _resize(self, beats):
        if self.lane:
            self.end_time = self.start_time + beats
            self.lane.require_no_overlap()

    def _apply_looping(self, looping):
        """The switch brings back the bounds that the other state last had."""
        if looping and not self.looping:
            self._apply_warping(1)
            self.loop_start, self.loop_end = self.brace
        elif self.looping and not looping:
            self.brace = (self.loop_start, self.loop_end)
            self.loop_start, self.loop_end = self.start_marker, self.end_marker
        self.looping = looping

    def _apply_warping(self, warping):
        if warping != self.warping:
            self._apply_looping(0)
            for name in BOUNDS if warping else BOUNDS[:3]:  # the end marker keeps its number of beats
                setattr(self, name, (self.beat_at if warping else self.seconds_at)(getattr(self, name)))
            self.warping = warping
            self._resize(self.beats())

    def _remark(self, markers):
        markers = [(seconds, on_grid(beat)) for seconds, beat in markers]
        refuse_unless(self.warping and markers)
        refuse_unless(all(s < t and 5 <= 60 * (c - b) / (t - s) <= 999 for (s, b), (t, c) in pairwise(markers)))
        self.markers = markers
        if self.song.answers.last_tempo_follows_moves and len(markers) > 1:
            (s, b), (t, c) = markers[-2:]
            self.last_tempo = (c - b) / (t - s)

    def _marker_at(self, beat):
        found = [marker for marker in self.markers if marker[1] == on_grid(beat)]
        refuse_unless(found)
        return found[0]

    def add_warp_marker(self, marker):
        seconds = marker.get("sample_time", self.seconds_at(marker["beat_time"]))
        refuse_unless(self.song.answers.adds_markers and 0 <= seconds <= self.seconds)
        self._remark(sorted([*self.markers, (seconds, marker["beat_time"])]))

    def move_warp_marker(self, beat, distance):
        if not self.song.answers.moves_markers:
            return
        if on_grid(beat) == on_grid(self.hidden_marker[1]):
            beats = on_grid(self.hidden_beats + distance)
            tempo = self.last_tempo * beats / self.hidden_beats
            refuse_unless(self.warping and 5 <= 60 * tempo <= 999)
            self.hidden_beats, self.last_tempo = beats, tempo
        else:
            moved = self._marker_at(beat)
            self._remark([(m[0], m[1] + distance) if m == moved else m for m in self.markers])

    def remove_warp_marker(self, beat):
        refuse_unless(self.song.answers.adds_markers)
        self._remark([marker for marker in self.markers if marker != self._marker_at(beat)])

    def copy(self, **state):
        same = {name: getattr(self, name) for name in (*Clip.sets, "markers", "last_tempo", "start_time", "end_time")}
        return Clip(self.song, self.file, **same | state)


class MidiClip(Node):
    """`notes` are (start, duration, pitch), with perhaps a dictionary of other fields."""

    sets = ("name", "muted")
    gets = (*sets, "looping", *BOUNDS, "groove", "is_audio_clip", "is_arrangement_clip", "start_time", "end_time")
    gets += ("has_envelopes",)
    calls = ("get_notes_extended",)

    def __init__(self, song, notes, **state):
        super().__init__(song)
        self.notes, self.name, self.groove, self.lane = notes, "", None, None
        self.is_audio_clip = self.looping = self.muted = self.has_envelopes = self.start_time = self.end_time = 0
        self.loop_start, self.loop_end = 0, 4
        vars(self).update(state)
        vars(self).update({"start_marker": self.loop_start, "end_marker": self.loop_end} | state)
        self.is_arrangement_clip = int(bool(self.lane))

    def get_notes_extended(self, low, keys, first, span):
        refuse_unless(self.song.answers.lists_notes)
        usual = {"velocity": 100.0, "mute": 0, "probability": 1.0, "velocity_deviation": 0.0, "release_velocity": 64.0}
        notes = [
            {"note_id": index, "pitch": pitch, "start_time": start, "duration": duration, **usual, **dict(*other)}
            for index, (start, duration, pitch, *other) in enumerate(self.notes)
            if low <= pitch < low + keys and first <= start < first + span
        ]
        return json.dumps({"notes": notes})[:32767]


class Slot(Node):
    gets = ("has_clip", "clip")

    def __init__(self, track):
        super().__init__(track.song)
        self.track, self.clip = track, None
        self.calls = ("delete_clip", *["create_audio_clip"] * self.song.answers.creates_clips)

    @property
    def has_clip(self):
        return int(bool(self.clip))

    def create_audio_clip(self, path):
        refuse_unless(not (self.clip or self.track.is_frozen or self.track.has_midi_input))
        self.clip = Clip.load(self.song, path)

    def delete_clip(self):
        self.song.nodes[self.clip.id] = self.clip = None


class Lane(Node):
    """A take lane. A script can delete neither it nor its clips."""

    gets, sets, calls = ("name", "arrangement_clips"), ("name",), ("create_audio_clip",)

    def __init__(self, song, track):
        super().__init__(song)
        self.track, self.name, self.arrangement_clips = track, "", []

    def arrange(self, file, beat, beats=None, **state):
        clip = Clip(self.song, file, **state, lane=self, start_time=beat)
        self.arrangement_clips.append(clip)
        clip._resize(beats or clip.beats())
        return clip

    def create_audio_clip(self, path, beat):
        """The file decides how long the clip is. It cuts short a clip that it starts in."""
        refuse_unless(not (self.track.is_frozen or self.track.has_midi_input or isinstance(beat, str)))
        clip = Clip.load(self.song, path, lane=self, start_time=beat)
        for other in self.arrangement_clips:
            if other.start_time < beat < other.end_time:
                other.end_time = beat
        self.arrangement_clips.append(clip)
        clip._resize(clip.beats())

    def require_no_overlap(self):
        clips = sorted(self.arrangement_clips, key=lambda clip: clip.start_time)
        require(all(a.end_time <= b.start_time + 1e-5 for a, b in pairwise(clips)), "a clip was overwritten")


class Effect(Node):
    """A rack has `chains`, each a list of devices."""

    def __init__(self, song, name, *chains):
        super().__init__(song)
        self.name, self.can_have_drum_pads = name, int(name == "Drum Rack")
        self.can_have_chains, self.chains = int(name.endswith("Rack")), [Chain(song, devices) for devices in chains]
        self.gets = ("name", "can_have_drum_pads", "can_have_chains", *["chains"] * self.can_have_chains)


class Chain(Node):
    gets = ("devices",)

    def __init__(self, song, devices):
        super().__init__(song)
        self.devices = devices


class Track(Lane):
    sets = ("name", "arm")

    def __init__(self, song):
        super().__init__(song, self)
        self.is_frozen, self.has_midi_input, self.arm, self.devices, self.take_lanes = 0, 0, 0, [], []
        self.clip_slots = [Slot(self) for _ in range(song.scenes)]
        lanes, creates = song.answers.has_take_lanes, song.answers.creates_clips
        self.gets = (*Lane.gets, "is_frozen", "has_midi_input", "arm", "devices", "clip_slots", *["take_lanes"] * lanes)
        self.calls = ("delete_clip", "delete_device", *["create_take_lane"] * lanes, *["create_audio_clip"] * creates)

    def create_take_lane(self):
        refuse_unless(not self.is_frozen)
        self.take_lanes.append(Lane(self.song, self))

    def delete_clip(self, clip):
        self.arrangement_clips.remove(clip)

    def delete_device(self, index):
        del self.devices[index]


class View(Node):
    gets = sets = ("selected_track",)
    detail_clip = highlighted_clip_slot = selected_track = None


class Song(Node):
    calls = ("create_audio_track", "duplicate_track", "delete_track", "create_scene")

    def __init__(self, answers=USUAL, file_path=""):
        self.answers, self.file_path, self.tempo, self.scenes = answers, str(file_path), 120, 2
        self.gets = ("tracks", "tempo", *["file_path"] * answers.tells_set_path)
        self.nodes, self.console, self._later, self.analysed = {}, [], [], set()
        super().__init__(self)
        self.view, self.tracks, self.grooves = View(self), [Track(self), Track(self)], [Node(self)]
        self.view.selected_track = self.tracks[0]

    def create_audio_track(self, index):
        self.view.selected_track = track = Track(self)
        self.tracks.insert(len(self.tracks) if index == -1 else index, track)

    def duplicate_track(self, index):
        self.create_audio_track(index + 1)
        track, copy = self.tracks[index : index + 2]
        copy.name, copy.is_frozen, copy.arm = track.name, track.is_frozen, track.arm
        copy.devices = [Effect(self, device.name) for device in track.devices]
        copy.arrangement_clips = [clip.copy(lane=copy) for clip in track.arrangement_clips]
        for slot, twin in zip(track.clip_slots, copy.clip_slots, strict=True):
            twin.clip = slot.clip and slot.clip.copy()

    def delete_track(self, index):
        del self.tracks[index]

    def create_scene(self, index):
        require(index == -1, "a scene in the middle would move the user's clips")
        self.scenes += 1
        for track in self.tracks:
            track.clip_slots.append(Slot(track))

    def later(self, ticks, change):
        self._later.append((ticks, change))

    def tick(self):
        for change in [change for ticks, change in self._later if ticks == 1]:
            change()
        self._later = [(ticks - 1, change) for ticks, change in self._later if ticks > 1]

    def paths(self):
        def below(path, node):
            yield path, node
            for name in ("tracks", "clip_slots", "take_lanes", "arrangement_clips", "devices", "chains"):
                for index, child in enumerate(getattr(node, name, ())):
                    yield from below(f"{path} {name} {index}", child)
            if isinstance(node, Slot) and node.clip:
                yield f"{path} clip", node.clip

        return {"live_set view": self.view, **dict(below("live_set", self))}

    def find(self, where):
        """The fields of a LiveAPI object that is pointed there."""
        paths, slot = self.paths(), self.view.highlighted_clip_slot
        selection = {"detail_clip": self.view.detail_clip, "highlighted_clip_slot clip": slot and slot.clip}
        if where.startswith("id "):
            node = self.nodes.get(int(where[3:]))
        else:
            node = paths.get(where) or selection.get(where.removeprefix("live_set view "))
        path = next((path for path in paths if paths[path] is node), None)
        if not path:
            return {"id": self.answers.no_id, "unquotedpath": "", "info": "No object"}
        members = [*(f"property {name}" for name in node.gets), *(f"function {name}" for name in node.calls)]
        number = node.id if self.answers.no_id == 0 else str(node.id)
        return {"id": number, "unquotedpath": path, "info": "\n".join(members)}

    def serve(self, verb, found, arguments):
        node, (name, *values) = self.paths().get(found["unquotedpath"]), arguments
        require(node and node.id == int(found["id"]), f"{verb} {name} on a missing or stale object")
        require(name in getattr(node, f"{verb}s"), f"{type(node).__name__} has no known {verb} {name}")
        if verb == "get":
            return self._words(getattr(node, name)) or self.answers.nothing
        try:
            values = self._parse(" ".join(map(self._spell, values)))
            if verb == "set":
                node.set(name, values[0])
            else:
                refuse_unless(len(values) == getattr(node, name).__code__.co_argcount - 1)
                return getattr(node, name)(*values) or 1
        except Refused:
            self.console.append(f"Invalid arguments: {name} {values}")
        return 1

    def _words(self, value):
        if isinstance(value, list | Node | None):
            children = value if isinstance(value, list) else [value]
            return [word for child in children for word in ("id", child.id if child else 0)]
        return [] if value == "" else [value]

    def _spell(self, value):
        """Max hands Live a call's arguments as one line of text."""
        if isinstance(value, dict):
            text = json.dumps({key: round(number, 6) for key, number in value.items()})
            return '"' + text.replace('"', "&quot;") + '"'
        if isinstance(value, str) and " " in value and self.answers.quotes_texts:
            return '"' + value.replace('"', "&quot;") + '"'
        return f"{value:.6f}" if isinstance(value, float) else str(value)

    def _parse(self, line):
        values = []
        for quoted, number, word in re.findall(r'"([^"]*)"|\bid (\d+)|(\S+)', line):
            text = (quoted or word).replace("&quot;", '"')
            if number:
                values.append(self.nodes[int(number)])
            elif re.fullmatch(r"-?\d+(\.\d+)?", word):
                values.append(float(word) if "." in word else int(word))
            else:
                values.append(json.loads(text) if text.startswith("{") else text)
        return values
