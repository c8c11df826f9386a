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


def midi_file(path, *groups, seconds=0, format=0):
    """Times are seconds at 120 beats a minute. In format 1, each group is a track."""
    tracks = []
    for events in groups if format else [[event for group in groups for event in group]]:
        now, track = 0, mido.MidiTrack()
        for time, message in sorted(events, key=lambda event: event[0]):
            track.append(message.copy(time=round(time * 1920) - now))
            now += track[-1].time
        track.append(mido.MetaMessage("end_of_track", time=max(round(seconds * 1920) - now, 0)))
        tracks.append(track)
    mido.MidiFile(type=format, ticks_per_beat=960, tracks=tracks).save(path)
    return path
