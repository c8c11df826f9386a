"""The part of Reaper's API that the scripts may use. Each script runs in a Lua of its own, as it does in Reaper."""

import re
import shlex
import uuid
from pathlib import Path

import numpy as np
import soundfile

from hosts.fakes.interpreter import Interpreter, require, wait_until
from retimbre_bridge.install.reaper import lua

POINTERS = []
ITEM = {"D_POSITION": 0, "D_LENGTH": 1, "B_LOOPSRC": 0}
TAKE = {"D_STARTOFFS": 0, "D_PLAYRATE": 1, "D_PITCH": 0, "D_VOL": 1, "D_PAN": 0, "I_CHANMODE": 0}
TAKE |= {"D_PANLAW": -1, "B_PPITCH": 1, "I_PITCHMODE": -1}
SET_ALL_MEDIA_ONLINE = 40101
CHARACTER_WIDTH, PPQ = 7, 960


class Pointer:
    def __init__(self, **state):
        self.number, self.is_valid = len(POINTERS), True
        POINTERS.append(self)
        vars(self).update(state)


class Source(Pointer):
    """One that `is_offline` is silent and has no format. One that `was_offline` plays, and still reports none."""

    def __init__(self, path, **state):
        samples, rate = soundfile.read(path, dtype="float32", always_2d=True)
        super().__init__(path=Path(path), samples=samples, rate=rate, parent=None, was_offline=False, peaks=[])
        self.is_offline = self.is_forced_offline = False
        vars(self).update(state)

    def reversed(self):
        return Source(self.path, samples=self.samples[::-1], parent=self)


class MidiSource(Pointer):
    """`notes` are (start, end, key) and `controllers` are (start, kind, first, second), in quarter notes.

    `shapes` has a controller's shape and tension, by its index. A source with a `tempo` of its own ignores the
    project's, and tells its length in seconds.
    """

    def __init__(self, quarters, notes, controllers=(), muted=(), channel=0, shapes=(), tempo=None):
        self.shapes, self.tempo = dict(shapes), tempo
        super().__init__(quarters=quarters, notes=notes, controllers=controllers, muted=muted, channel=channel)
        self.path, self.parent, self.is_offline, self.is_forced_offline = "", None, False, False


class Container:
    """An effect that holds others. `mapped` has the (effect, parameter) that each parameter of its own stands for."""

    def __init__(self, name, effects, mapped=()):
        self.name, self.effects, self.mapped = name, effects, list(mapped)

    def __str__(self):
        return self.name


def _effects_in(owner):
    """By address. Those in containers are counted from 0x2000000, in a way that a script need not know."""
    found, nested = dict(enumerate(owner.effects)), list(owner.effects)
    for effect in nested:
        nested += getattr(effect, "effects", ())
    return found | dict(enumerate(nested[len(found) :], 0x2000000))


class Envelope(Pointer):
    """The times of its `points` are those of the item, times the take's rate."""

    def __init__(self, kind, points, guid=None):
        super().__init__(kind=kind, points=points, guid=guid or f"{{{uuid.uuid4()}}}", is_active=True)

    @classmethod
    def parse(cls, chunk):
        points = [(float(time), float(value)) for time, value in re.findall(r"^PT (\S+) (\S+) 0$", chunk, re.M)]
        guid = re.search(r"^EGUID (.*)", chunk, re.M)
        return cls(chunk[1 : chunk.index("\n")], points, guid and guid[1])

    @property
    def chunk(self):
        points = "".join(f"PT {time} {value} 0\n" for time, value in self.points)
        return f"<{self.kind}\nEGUID {self.guid}\nACT {self.is_active:d} -1\n{points}>\n"


class Take(Pointer):
    def __init__(self, item, source=None, name="", **values):
        self.effects, self.envelopes, self.stretch_markers = [], [], []
        texts = {"P_NAME": name, "GUID": f"{{{uuid.uuid4()}}}"}
        super().__init__(item=item, source=source, values=TAKE | values, texts=texts)
        item.takes.append(self)

    def plays(self, seconds, loops=True):
        """What the item plays at these times, before volume and pan."""
        samples = self.source.samples
        at = (self.values["D_STARTOFFS"] + seconds * self.values["D_PLAYRATE"]) * self.source.rate
        frames = np.floor(at + 1e-3).astype(int)
        frames = frames % len(samples) if loops and self.item.values["B_LOOPSRC"] else frames
        heard = samples[frames[frames < len(samples)]]
        return heard[:, ::-1] if self.values["I_CHANMODE"] == 1 else heard


def _literal(value):
    if isinstance(value, np.ndarray):
        return "{" + ",".join(map(repr, value.ravel().tolist())) + "}"
    return f"P[{value.number}]" if isinstance(value, Pointer) else "nil" if value is None else lua(value)


def _encode(values):
    return ", ".join(map(_literal, values if isinstance(values, tuple | list) else [values]))


class Reaper:
    """Methods with a capital, and those of `gfx`, are Reaper's. The rest is what a user does and sees.

    `launch` stands in for the operating system, and is given the words of a command. Without `has_utf8_os`, Lua is
    as it comes on Windows, where `os` and `require` know no path outside ASCII.
    """

    def __init__(self, resources, media, launch):
        self.resources, self.launch = resources, launch
        self.accessor_loops = self.has_utf8_os = self.wakes_in_background = self.copies_fx_envelopes = True
        self.is_in_front, self.longest_chunk = True, None
        self.project = self.current = Pointer(items=[], media=media, time_selection=(0, 0), undo=[])
        self.track, self.tempo_map = Pointer(effects=[], envelopes=[]), [(0, 0), (2000, 1000)]  # quarters, seconds
        self.state, self.stored, self.actions, self.running = {}, {}, [], {}
        self.console, self.boxes, self.dialogs, self.answers, self.accessors, self.sources = [], [], [], [], [], []
        self.screen, self.menu, self._drawing, self._to_run = [], [], [], []
        self.clock, self.is_window_open, self._in_undo, self._mouse, self._deferred = 0, False, False, (0, 0, 0), 0

    def start(self):
        self._run(self.resources / "Scripts" / "__startup.lua")

    def add_item(self, path, *, position=0, length=1, loops=0, name="clip", **take):
        values = ITEM | {"D_POSITION": position, "D_LENGTH": length, "B_LOOPSRC": loops}
        item = Pointer(values=values, takes=[], is_selected=True)
        item.active = Take(item, path if isinstance(path, Pointer) else Source(path), name, **take)
        self.project.items.append(item)
        return item

    def act(self, words):
        [script] = [path for path in self.actions if words in path.name]
        self._run(script)
        self.tick()

    def click(self, label, *, button=1, rise=0):
        """Press the mouse on a text, move it up by `rise` pixels, and let go."""
        [(x, y)] = [(x, y) for text, x, y in self.screen if text.startswith(label) and y < 190 and y != 137]
        for up, down in ((0, button), *[(rise, button)] * bool(rise), (rise, 0)):
            self._mouse = (x + 2, y + 2 - up, down)
            self.tick()

    @property
    def dials(self):
        """Each one's label, and the value that it shows."""
        labels, values = ([text for text, _, y in self.screen if low < y < low + 40] for low in (40, 90))
        return dict(zip(labels, values, strict=True))

    @property
    def advanced(self):
        return "".join(text for text, _, y in self.screen if y == 137)

    @property
    def activity(self):
        return "".join(text for text, _, y in self.screen if 200 < y < 225)

    @property
    def message(self):
        return "".join(text for text, _, y in self.screen if y > 225)

    def tick(self):
        self.clock += 0.05
        for path in list(self.running):
            self._order(path, "tick", *self._mouse)
        require(not self._in_undo, "an undo block was left open across ticks")

    def wait(self, condition):
        return wait_until(condition, self.tick, lambda: (self.activity, self.message, self.console))

    def go_behind(self):
        """By default, Reaper takes all media offline while another program is in front."""
        self.is_in_front = False
        for source in self._media(self.project):
            source.is_offline = True
        for accessor in self.accessors:
            accessor.is_stale = True

    def come_to_front(self):
        self.is_in_front = True
        self._bring_online(self.project)

    def _media(self, project):
        sources = [take.source for item in project.items for take in item.takes]
        sources = [source for source in sources if isinstance(source, Source)]
        return sources + [source.parent for source in sources if source.parent]

    def _bring_online(self, project):
        for source in self._media(project):
            source.is_offline = source.is_forced_offline or not source.path.exists()

    def quit(self):
        for path in list(self.running):
            self._end(path)

    def _run(self, path):
        require(path not in self.running, f"Reaper would offer to terminate {path.name}, which still runs")
        self.running[path] = Interpreter(["lua5.4", Path(__file__).with_suffix(".lua")], _encode, self._serve)
        self._order(path, "run", str(path), self.has_utf8_os)
        while self._to_run:
            self._run(self._to_run.pop())

    def _order(self, path, *order):
        self.running[path].run(*order)
        if not self._deferred:
            self._end(path)

    def _end(self, path):
        script = self.running.pop(path)
        try:
            script.run("exit")
        finally:
            script.close()

    def _serve(self, name, *arguments):
        if name == "deferred":
            [self._deferred] = arguments
            return None
        known = name[0].isupper() or name.startswith("gfx_") or name in ("file_exists", "time_precise", "genGuid")
        require(known and hasattr(self, name), f"Reaper is not known to have {name}")
        values = [POINTERS[value["pointer"]] if isinstance(value, dict) else value for value in arguments]
        require(name == "ValidatePtr2" or all(getattr(v, "is_valid", True) for v in values), f"{name}: dead pointer")
        return getattr(self, name)(*values)

    def _edit(self):
        require(self._in_undo, "the project was changed outside an undo block")

    # The system

    def time_precise(self):
        return self.clock

    def genGuid(self, _):
        return f"{{{uuid.uuid4()}}}".upper()

    def file_exists(self, path):
        return Path(path).is_file()

    def RecursiveCreateDirectory(self, path, _):
        existed = Path(path).exists()
        Path(path).mkdir(parents=True, exist_ok=True)
        return int(not existed)

    def EnumerateFiles(self, folder, index):
        return [*sorted(path.name for path in Path(folder).iterdir() if path.is_file()), None][index]

    def GetResourcePath(self):
        return str(self.resources)

    def ExecProcess(self, command, timeout):
        require(timeout < 0, "waiting for a program freezes Reaper")
        self.launch(shlex.split(command))
        return "-1004\n"

    def GetExtState(self, section, key):
        return self.state.get((section, key), "")

    def SetExtState(self, section, key, value, persist):
        require(isinstance(value, str) and not (persist and "\n" in value), f"{value!r} cannot be stored")
        self.state[section, key] = value
        self.stored |= {(section, key): value} if persist else {}

    def AddRemoveReaScript(self, add, section, path, commit):
        require((add, section, commit) == (True, 0, True) and Path(path).is_file(), f"cannot list {path}")
        self.actions += [] if Path(path) in self.actions else [Path(path)]
        return 55000 + self.actions.index(Path(path))

    def Main_OnCommand(self, command, _):
        if command != SET_ALL_MEDIA_ONLINE:
            self._to_run.append(self.actions[command - 55000])
        elif self.is_in_front or self.wakes_in_background:
            self._bring_online(self.current)

    # Dialogs, answered from `answers`, and the window

    def ShowConsoleMsg(self, text):
        self.console.append(text)

    def ShowMessageBox(self, text, title, kind):
        self.boxes.append(text)
        return 1

    def GetUserInputs(self, title, count, captions, defaults):
        names, extras = captions.split(",")[:count], captions.split(",")[count:]
        require(count <= 16 and all(e.startswith(("separator=", "extrawidth=")) for e in extras), captions)
        separator = next((extra[-1] for extra in extras if extra.startswith("separator=")), ",")
        fields = dict(zip([name.split(" (")[0] for name in names], defaults.split(separator), strict=True))
        self.dialogs.append(fields)
        typed = self.answers.pop(0)
        return typed is not None, separator.join((fields | (typed or {})).values())

    def GetUserFileNameForRead(self, initial, title, extension):
        return True, str(self.answers.pop(0))

    def gfx_showmenu(self, text):
        self.menu = [item.removeprefix("!") for item in text.split("|")]
        require(all(item[0] not in "!#<>" for item in self.menu), f"a name was read as syntax: {text}")
        wanted = f" {self.answers.pop(0)}"
        return float(self.menu.index(wanted) + 1 if wanted in self.menu else 0)

    def gfx_init(self, title, width, height, dock):
        self.is_window_open, self.size = True, (width, height)

    def gfx_quit(self):
        self.is_window_open, self.screen = False, []

    def gfx_getchar(self):
        return 0 if self.is_window_open else -1

    def gfx_measurestr(self, text):
        return CHARACTER_WIDTH * len(text), 15

    def gfx_drawstr(self, text, x, y):
        require(x + CHARACTER_WIDTH * len(text) <= self.size[0] and y + 15 <= self.size[1], f"{text!r} is cut off")
        self._drawing.append((text, x, y))

    def gfx_update(self):
        self.screen, self._drawing = self._drawing, []

    def gfx_set(self, red, green, blue, alpha): ...

    def gfx_setfont(self, index, face, size): ...

    def gfx_rect(self, x, y, width, height, filled): ...

    def gfx_circle(self, x, y, radius, filled, smooth): ...

    # Projects, items and takes

    def EnumProjects(self, index):
        require(index == -1, "only the current project is known")
        return self.current, ""

    def ValidatePtr2(self, project, pointer, kind):
        require(kind == "ReaProject*", kind)
        return pointer.is_valid

    def GetProjectPathEx(self, project):
        return str(project.media)

    def GetSet_LoopTimeRange2(self, project, *rest):
        require(rest == (False, False, 0, 0, False), "the time selection is only to be read")
        return project.time_selection

    def CountSelectedMediaItems(self, project):
        return sum(item.is_selected for item in project.items)

    def GetSelectedMediaItem(self, project, index):
        return [item for item in project.items if item.is_selected][index]

    def GetMediaItemTakeByGUID(self, project, guid):
        return next((t for item in project.items for t in item.takes if t.texts["GUID"] == guid), None)

    def GetMediaItemInfo_Value(self, owner, key):
        return float(owner.values[key])

    GetMediaItemTakeInfo_Value = GetMediaItemInfo_Value

    def SetMediaItemTakeInfo_Value(self, take, key, value):
        self._edit()
        require(key in TAKE, key)
        take.values[key] = value

    def GetSetMediaItemTakeInfo_String(self, take, key, text, write):
        require(key in take.texts or key.startswith("P_EXT:"), key)
        if write:
            self._edit()
            take.texts[key] = text
        return key in take.texts, take.texts.get(key, "")

    def CountTakes(self, item):
        return len(item.takes)

    def GetTake(self, item, index):
        return item.takes[index]

    def GetActiveTake(self, item):
        return item.active

    def SetActiveTake(self, take):
        self._edit()
        take.item.active = take

    def GetTakeName(self, take):
        return take.texts["P_NAME"]

    def TakeIsMIDI(self, take):
        return isinstance(take.source, MidiSource)

    def TakeFX_GetCount(self, take):
        return len(take.effects)

    def TakeFX_GetNamedConfigParm(self, take, index, name):
        effects = _effects_in(take)
        effect, addresses = effects[index], {one: address for address, one in effects.items()}
        match name.split("."):
            case ["fx_ident"]:
                return True, str(effect)
            case ["container_count"]:
                return (True, str(len(effect.effects))) if isinstance(effect, Container) else (False, "")
            case ["container_item", place]:
                return True, str(addresses[effect.effects[int(place)]])
            case ["container_map", "get", child, parameter]:
                require(effects[int(child)] in effect.effects, "that is no child of the container")
                wanted = (effects[int(child)], int(parameter))
                return (True, str(effect.mapped.index(wanted))) if wanted in effect.mapped else (False, "")
        return require(False, f"{name} is unknown, or changes the project")

    def TakeFX_GetEnabled(self, take, index):
        return _effects_in(take)[index] not in getattr(take, "bypassed", ())

    def TakeFX_GetEnvelope(self, take, index, parameter, creates):
        require(not creates, "an envelope was added to the project")
        kind = f"PARMENV {parameter} {_effects_in(take)[index]}"
        return next((one for one in take.envelopes if one.kind == kind), None)

    TrackFX_GetCount, TrackFX_GetNamedConfigParm = TakeFX_GetCount, TakeFX_GetNamedConfigParm
    TrackFX_GetEnabled, GetFXEnvelope = TakeFX_GetEnabled, TakeFX_GetEnvelope

    def GetMediaItemTake_Track(self, take):
        return self.track

    def Envelope_Evaluate(self, envelope, time, rate, samples):
        return 1, float(np.interp(time, *np.array(envelope.points).T)), 0.0, 0.0, 0.0

    def TakeFX_CopyToTake(self, source, index, take, place, moves):
        self._edit()
        require(not moves, "the original would lose its effect")
        take.effects.insert(place, effect := source.effects[index])
        copied = [one for one in source.envelopes if one.kind == f"PARMENV {effect}" and self.copies_fx_envelopes]
        take.envelopes += [Envelope(one.kind, one.points) for one in copied]

    def GetTakeNumStretchMarkers(self, take):
        return len(take.stretch_markers)

    def GetTakeStretchMarker(self, take, index):
        return index, *take.stretch_markers[index][:2]

    def GetTakeStretchMarkerSlope(self, take, index):
        return take.stretch_markers[index][2]

    def CountTakeEnvelopes(self, take):
        return len(take.envelopes)

    def GetTakeEnvelope(self, take, index):
        return take.envelopes[index]

    def GetEnvelopeStateChunk(self, envelope, _, is_undo):
        return True, envelope.chunk

    def SetEnvelopeStateChunk(self, envelope, chunk, is_undo):
        self._edit()
        envelope.points = Envelope.parse(chunk).points

    def GetItemStateChunk(self, item, _, is_undo):
        takes = (f"GUID {take.texts['GUID']}\n<SOURCE WAVE\n>\n" for take in item.takes)
        return True, ("<ITEM\n" + "TAKE\n".join(takes) + ">\n")[: self.longest_chunk]

    def SetItemStateChunk(self, item, chunk, is_undo):
        """Only envelopes may be added, at the end, which is the last take's. Every take is then a new object."""
        self._edit()
        before = self.GetItemStateChunk(item, "", False)[1].removesuffix(">\n")
        added = re.fullmatch(re.escape(before) + r"((?:<(?:VOL|PAN|MUTE|PITCH)ENV\n[^<>]*>\n)+)>\n", chunk)
        require(added, f"the item would be damaged by {chunk}")
        item.takes[-1].envelopes += map(Envelope.parse, re.findall(r"<[^>]*>", added[1]))
        for take in item.takes:
            POINTERS[take.number] = Pointer(is_valid=False)
            take.number = len(POINTERS)
            POINTERS.append(take)

    def GetMediaItemTake_Item(self, take):
        return take.item

    def GetMediaItemTake_Source(self, take):
        return take.source

    def AddTakeToMediaItem(self, item):
        self._edit()
        return Take(item, **item.active.values | {"D_VOL": 1, "D_PAN": 0, "D_PANLAW": -1})  # it may inherit the rest

    def SetMediaItemTake_Source(self, take, source):
        self._edit()
        require(source.peaks == [0, 1, 1, 2], "the take would show no waveform")
        take.source = source
        self.sources.remove(source)

    def UpdateItemInProject(self, item): ...

    def Undo_BeginBlock2(self, project):
        self._in_undo = True

    def Undo_EndBlock2(self, project, label, flags):
        self._in_undo = False
        project.undo.append(label)

    # MIDI, whose ticks are the source's: the take's offset and rate lie between them and the project's quarter notes

    def _first_quarter(self, take):
        seconds = take.item.values["D_POSITION"] - take.values["D_STARTOFFS"] / take.values["D_PLAYRATE"]
        return self._quarters(seconds)

    def _quarters(self, seconds):
        return 2 * seconds if seconds < 0 else float(np.interp(seconds, *np.array(self.tempo_map).T[::-1]))

    def _own_clock(self, take):
        """For a source with its own tempo: the project's second at its first tick, and its ticks in a second."""
        rate = take.values["D_PLAYRATE"]
        return take.item.values["D_POSITION"] - take.values["D_STARTOFFS"] / rate, take.source.tempo / 60 * PPQ * rate

    def MIDI_GetPPQPosFromProjQN(self, take, quarters):
        if take.source.tempo:
            origin, pace = self._own_clock(take)
            return float((np.interp(quarters, *np.array(self.tempo_map).T) - origin) * pace)
        return float((quarters - self._first_quarter(take)) * PPQ * take.values["D_PLAYRATE"])

    def MIDI_GetPPQPosFromProjTime(self, take, seconds):
        return self.MIDI_GetPPQPosFromProjQN(take, self._quarters(seconds))

    def MIDI_GetProjTimeFromPPQPos(self, take, tick):
        if take.source.tempo:
            origin, pace = self._own_clock(take)
            return origin + tick / pace
        quarters = self._first_quarter(take) + tick / PPQ / take.values["D_PLAYRATE"]
        return float(np.interp(quarters, *np.array(self.tempo_map).T))

    def MIDI_CountEvts(self, take):
        return (
            len(take.source.notes) + len(take.source.controllers),
            len(take.source.notes),
            len(take.source.controllers),
            0,
        )

    def MIDI_GetNote(self, take, index):
        (start, end, key), source = take.source.notes[index], take.source
        return True, False, index in source.muted, float(start * PPQ), float(end * PPQ), source.channel, key, 100

    def MIDI_GetCC(self, take, index):
        start, kind, *data = take.source.controllers[index]
        return True, False, False, float(start * PPQ), kind, take.source.channel, *data

    def MIDI_GetCCShape(self, take, index):
        return True, *take.source.shapes.get(index, (0, 0.0))

    def MIDI_GetHash(self, take, notes_only, _):
        return True, str(hash(repr((take.source.notes, take.source.controllers))))

    # Sources and their audio. `sources` and `accessors` hold those that a script has yet to hand over or destroy.

    def GetMediaSourceParent(self, source):
        return source.parent

    def GetMediaSourceFileName(self, source):
        return "" if source.parent else str(source.path)

    def GetMediaSourceSampleRate(self, source):
        return 0 if source.was_offline or source.is_offline else source.rate

    def GetMediaSourceNumChannels(self, source):
        return 0 if source.was_offline else 1 if source.is_offline else source.samples.shape[1]

    def GetMediaSourceLength(self, source):
        if isinstance(source, MidiSource):
            return (60 * source.quarters / source.tempo, False) if source.tempo else (float(source.quarters), True)
        return 0.0 if source.is_offline else len(source.samples) / source.rate, False

    def PCM_Source_GetSectionInfo(self, source):
        return bool(source.parent), 0.0, self.GetMediaSourceLength(source)[0], bool(source.parent)

    def PCM_Source_CreateFromFile(self, path):
        self.sources += [Source(path)] if Path(path).is_file() else []
        return self.sources[-1] if Path(path).is_file() else None

    def PCM_Source_Destroy(self, source):
        self.sources.remove(source)
        source.is_valid = False

    def PCM_Source_BuildPeaks(self, source, mode):
        source.peaks.append(mode)
        return int(len(source.peaks) < 3)

    def CreateTakeAudioAccessor(self, take):
        self.accessors.append(Pointer(take=take, is_stale=take.source.is_offline))
        return self.accessors[-1]

    def DestroyAudioAccessor(self, accessor):
        self.accessors.remove(accessor)
        accessor.is_valid = False

    def GetAudioAccessorSamples(self, accessor, rate, channels, start, frames):
        take = accessor.take
        require(take.is_valid and channels == take.source.samples.shape[1], "a dead take, or the wrong channels")
        seconds = start + np.arange(frames) / rate
        samples = take.plays(seconds[seconds < take.item.values["D_LENGTH"]], self.accessor_loops)
        return int(len(samples) > 0), samples * (not accessor.is_stale)
