"""MIDI files whose events are given in seconds."""

from pathlib import Path

import mido
import pytest

OPENMSX = Path("/usr/share/games/openttd/baseset/openmsx")
needs_openmsx = pytest.mark.skipif(not OPENMSX.is_dir(), reason="Debian's openttd-openmsx is not installed")


def key(note, start, end, velocity=100, channel=0):
    on = mido.Message("note_on", note=note, velocity=velocity, channel=channel)
    return [(start, on), *([] if end is None else [(end, on.copy(velocity=0))])]


def control(time, number, value, channel=0):
    return [(time, mido.Message("control_change", control=number, value=value, channel=channel))]


def wheel(time, pitch, channel=0):
    return [(time, mido.Message("pitchwheel", pitch=pitch, channel=channel))]


def tempo(time, bpm):
    return [(time, mido.MetaMessage("set_tempo", tempo=mido.bpm2tempo(bpm)))]


def sysex(time, data):
    return [(time, mido.Message("sysex", data=bytes.fromhex(data)))]


def rpn(time, number, value, channel=0):
    return control(time, 101, 0, channel) + control(time, 100, number, channel) + control(time, 6, value, channel)


def program(time, bank, channel=0):
    return [*control(time, 0, bank, channel), (time, mido.Message("program_change", channel=channel))]


def midi_file(path, *groups, seconds=0, format=0, states_tempo=True):
    """Times are seconds at 120 beats a minute. In format 1, each group is a track."""
    tracks, groups = [], [(tempo(0, 120) if states_tempo else []) + groups[0], *groups[1:]]
    for events in groups if format else [[event for group in groups for event in group]]:
        now, track = 0, mido.MidiTrack()
        for time, message in sorted(events, key=lambda event: event[0]):
            track.append(message.copy(time=round(time * 1920) - now))
            now += track[-1].time
        track.append(mido.MetaMessage("end_of_track", time=max(round(seconds * 1920) - now, 0)))
        tracks.append(track)
    mido.MidiFile(type=format, ticks_per_beat=960, tracks=tracks).save(path)
    return path
