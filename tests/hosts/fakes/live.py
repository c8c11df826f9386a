"""The part of Live's object model that the device may use. As in Live, a bad write is printed and ignored."""

import json
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import soundfile

from hosts.fakes.interpreter import require


@dataclass(frozen=True)
class Answers:
    """What is not known for certain of Live and Max. The device has to work whichever way each goes."""

    no_id: object = 0
    quotes_paths: bool = True
    auto_warps: bool = False
    loops_may_pass_the_file: bool = True
    last_tempo_follows_moves: bool = False
    volume: str = ""
    shares_ports: bool = True
    recalls_at_load: bool = True
    sends_floats_only: bool = False
    creates_clips: bool = True
    tells_set_path: bool = True


USUAL = Answers()
CONTRARY = Answers("id 0", False, True, False, True, "Macintosh HD:", False, False, True)


class Refused(Exception):
    pass


def refuse_unless(condition):
    if not condition:
        raise Refused


class Node:
    """`gets`, `sets` and `calls` name all that a script may touch."""

    gets = sets = calls = ()

    def __init__(self, song):
        self.song, self.id = song, len(song.nodes) + 1
        song.nodes[self.id] = self


class Clip(Node):
    sets = ("warping", "looping", "loop_start", "loop_end", "start_marker", "end_marker")
    sets += ("gain", "pitch_coarse", "pitch_fine", "warp_mode")
    gets = (*sets, "name", "is_audio_clip", "is_arrangement_clip", "file_path", "sample_rate", "sample_length")
    gets += ("start_time", "end_time", "warp_markers")
    calls = ("add_warp_marker", "move_warp_marker", "remove_warp_marker")

    def __init__(self, song, file, **state):
        """`markers` are (seconds, beat) pairs, and `last_tempo` is in beats a second."""
        super().__init__(song)
        info = soundfile.info(file)
        self.file, self.file_path, self.name = file, song.answers.volume + str(file), ""
        self.sample_rate, self.sample_length, self.seconds = info.samplerate, info.frames, info.duration
        self.is_audio_clip, self.is_arrangement_clip, self.warping, self.looping = 1, 0, 0, 0
        self.gain, self.pitch_coarse, self.pitch_fine, self.warp_mode = 0.4, 0, 0, 0
        self.markers, self.last_tempo = [(0.0, 0.0)], song.tempo / 60
        self.loop_start, self.loop_end, self.start_time, self.end_time = 0, self.seconds, 0, 0
        vars(self).update(state)
        vars(self).update({"start_marker": self.loop_start, "end_marker": self.loop_end} | state)

    @property
    def warp_markers(self):
        seconds, beat = self.markers[-1]
        every = [*self.markers, (seconds + 0.03125 / self.last_tempo, beat + 0.03125)]
        return json.dumps({"warp_markers": [{"sample_time": s, "beat_time": b} for s, b in every]})[:32767]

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
            return self.loop_start + beats * 60 / self.song.tempo
        at = (self.start_marker if self.looping else self.loop_start) + beats
        if self.looping and at >= self.loop_end:
            at = self.loop_start + (at - self.loop_start) % (self.loop_end - self.loop_start)
        return self.seconds_at(at)

    def beats(self):
        length = self.loop_end - (self.start_marker if self.looping else self.loop_start)
        return length if self.warping else length * self.song.tempo / 60

    def set(self, name, value):
        if name == "warping":
            self.song.later(3, lambda: self._apply_warping(value))
            return
        refuse_unless(self.warping or name not in ("looping", "warp_mode"))
        state = vars(self) | {name: value}
        refuse_unless(state["loop_start"] < state["loop_end"] and state["start_marker"] < state["end_marker"])
        if name == "loop_end" and not self.song.answers.loops_may_pass_the_file:
            refuse_unless((self.seconds_at(value) if self.warping else value) < self.seconds + 1e-3)
        setattr(self, name, value)
        if self.is_arrangement_clip and not self.looping:
            self.end_time = self.start_time + self.beats()

    def _apply_warping(self, warping):
        if warping != self.warping:
            for name in ("loop_start", "loop_end", "start_marker", "end_marker"):
                setattr(self, name, (self.beat_at if warping else self.seconds_at)(getattr(self, name)))
        self.warping = warping

    def _remark(self, markers):
        refuse_unless(self.warping and markers)
        refuse_unless(all(s < t and 5 <= 60 * (c - b) / (t - s) <= 999 for (s, b), (t, c) in pairwise(markers)))
        self.markers = markers
        if self.song.answers.last_tempo_follows_moves and len(markers) > 1:
            (s, b), (t, c) = markers[-2:]
            self.last_tempo = (c - b) / (t - s)

    def _marker_at(self, beat):
        found = [marker for marker in self.markers if abs(marker[1] - beat) < 1e-6]
        refuse_unless(found)
        return found[0]

    def add_warp_marker(self, marker):
        seconds = marker.get("sample_time", round(self.seconds_at(marker["beat_time"]), 9))
        refuse_unless(0 <= seconds <= self.seconds)
        refuse_unless("sample_time" not in marker or self.markers[0][0] < seconds < self.markers[-1][0])
        self._remark(sorted([*self.markers, (seconds, marker["beat_time"])]))

    def move_warp_marker(self, beat, distance):
        moved = self._marker_at(beat)
        self._remark([(m[0], m[1] + distance) if m == moved else m for m in self.markers])

    def remove_warp_marker(self, beat):
        self._remark([marker for marker in self.markers if marker != self._marker_at(beat)])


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
        quoted = path.startswith('"')
        refuse_unless(not quoted if self.song.answers.quotes_paths else quoted or " " not in path)
        refuse_unless(not self.clip and not self.track.is_frozen and path.strip('"').startswith("/"))
        self.clip = clip = Clip(self.song, path.strip('"').replace("&quot;", '"'))
        if self.song.answers.auto_warps:
            clip.markers = [(0.11, 0), (0.4, 1), (0.75, 2)]
            clip._apply_warping(1)
            clip.looping = 1

    def delete_clip(self):
        self.song.nodes[self.clip.id] = self.clip = None


class Track(Node):
    gets = ("is_frozen", "clip_slots", "arrangement_clips")
    sets = ("name",)
    calls = ("duplicate_clip_to_arrangement",)

    def __init__(self, song):
        super().__init__(song)
        self.name, self.is_frozen, self.arrangement_clips = "", 0, []
        self.clip_slots = [Slot(self) for _ in range(song.scenes)]

    def set(self, name, value):
        self.name = value

    def arrange(self, file, beat, beats=None, **state):
        clip = Clip(self.song, file, **state | {"is_arrangement_clip": 1, "start_time": beat})
        clip.end_time = beat + (beats or clip.beats())
        for other in self.arrangement_clips:
            require(other.end_time <= beat + 1e-6 or clip.end_time <= other.start_time + 1e-6, "a clip was cut")
        self.arrangement_clips.append(clip)
        return clip

    def duplicate_clip_to_arrangement(self, word, number, beat):
        clip = self.song.nodes[number]
        require(word == "id" and not clip.is_arrangement_clip, "duplicating an Arrangement clip can crash Live")
        state = {name: getattr(clip, name) for name in (*Clip.sets, "markers", "last_tempo")}
        self.arrange(clip.file, beat, **state)


class View(Node):
    gets = sets = ("selected_track",)
    detail_clip = highlighted_clip_slot = selected_track = None

    def set(self, name, word, number):
        self.selected_track = self.song.nodes[number]


class Song(Node):
    calls = ("create_audio_track", "create_scene")

    def __init__(self, answers=USUAL, file_path=""):
        self.answers, self.file_path, self.tempo, self.scenes = answers, str(file_path), 120, 2
        self.gets = ("tracks", *["file_path"] * answers.tells_set_path)
        self.nodes, self.console, self._later = {}, [], []
        super().__init__(self)
        self.view, self.tracks = View(self), [Track(self), Track(self)]
        self.view.selected_track = self.tracks[0]

    def create_audio_track(self, index):
        self.view.selected_track = track = Track(self)
        self.tracks.insert(len(self.tracks) if index == -1 else index, track)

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
        paths = {"live_set": self, "live_set view": self.view}
        for t, track in enumerate(self.tracks):
            paths[f"live_set tracks {t}"] = track
            for s, slot in enumerate(track.clip_slots):
                paths[f"live_set tracks {t} clip_slots {s}"] = slot
                paths[f"live_set tracks {t} clip_slots {s} clip"] = slot.clip
            for c, clip in enumerate(track.arrangement_clips):
                paths[f"live_set tracks {t} arrangement_clips {c}"] = clip
        return {path: node for path, node in paths.items() if node}

    def find(self, where):
        """The fields of a new LiveAPI object."""
        paths, slot = self.paths(), self.view.highlighted_clip_slot
        selection = {"detail_clip": self.view.detail_clip, "highlighted_clip_slot clip": slot and slot.clip}
        if where.startswith("id "):
            node = self.nodes.get(int(where[3:]))
        else:
            node = paths.get(where) or selection.get(where.removeprefix("live_set view "))
        path = next((path for path in paths if paths[path] is node), None)
        if not path:
            return {"id": self.answers.no_id}
        members = [*(f"property {name}" for name in node.gets), *(f"function {name}" for name in node.calls)]
        number = node.id if self.answers.no_id == 0 else str(node.id)
        return {"id": number, "unquotedpath": path, "info": "\n".join(members)}

    def serve(self, verb, found, arguments=()):
        if verb == "find":
            return self.find(found)
        node, (name, *values) = self.paths().get(found.get("unquotedpath")), arguments
        require(node and node.id == int(found["id"]), f"{verb} {name} on a missing or stale object")
        require(name in getattr(node, f"{verb}s"), f"{type(node).__name__} has no known {verb} {name}")
        if verb == "get":
            value = getattr(node, name)
            if isinstance(value, list | Node | None):
                children = value if isinstance(value, list) else [value]
                return [word for child in children for word in ("id", child.id if child else 0)]
            return [value]
        try:
            node.set(name, *values) if verb == "set" else getattr(node, name)(*values)
        except Refused:
            self.console.append(f"Invalid arguments: {name} {values}")
        return None
