"""A MIDI file as the clip. The sampler plays it, and any other method then restyles that draft."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np

from retimbre.audio.buffer import BLOCK, DiskBuffer, peak_of
from retimbre.audio.limiter import Limiter
from retimbre.audio.loudness import gated_power
from retimbre.audio.metadata import Metadata, Tempo
from retimbre.curves import BLEND, spelled
from retimbre.dsp.stereo import widening
from retimbre.errors import writing_to
from retimbre.methods.choice import needing_audio
from retimbre.methods.registry import METHODS, instant_method
from retimbre.methods.resources import Resources
from retimbre.methods.sampler.offline import ring_s
from retimbre.methods.sampler.patch import corpora_of, is_kit, room_for, width_of
from retimbre.render.automation import prepare
from retimbre.render.master import level
from retimbre.render.region import Region, check_region
from retimbre.render.stage import ROUNDING, Rendered, ceiling_for, render_region, turned_down
from retimbre.score.events import Kind
from retimbre.score.midi_file import read_midi_file
from retimbre.score.midi_notes import events_of
from retimbre.score.midi_reading import sequence_of
from retimbre.score.note_list import NoteList
from retimbre.score.performance import Performance, from_midi
from retimbre.settings import USUAL_RATE, Settings
from retimbre.styles.blend import Blend
from retimbre.system.progress import Progress, within

LOUDNESS_LUFS = -18  # of a whole file, which has none of its own. It leaves a mix headroom.
_LOUDNESS = 10 ** ((LOUDNESS_LUFS + 0.691) / 10)
_RUNG_OUT = 1e-3  # of the peak: -60 dB
_FADE_S = 0.01  # at the end, so that it does not click


def _rung_out(played: DiskBuffer, least: int, most: int, rate: int) -> Iterator[np.ndarray]:
    """Its blocks, up to where the last notes have died away, and from `least` to `most` frames."""
    ring = played.read(least, max(least, min(len(played), most)))
    loud = np.abs(ring).max(1, initial=0) > _RUNG_OUT * peak_of(played.blocks())
    end = least + int(np.flatnonzero(np.r_[True, loud])[-1])
    fade = 0 if played.loop else min(round(_FADE_S * rate), end)
    for start in range(0, end - fade, BLOCK):
        yield played.read(start, min(start + BLOCK, end - fade))
    yield played.read(end - fade, end) * np.linspace(1, 0, fade, dtype=np.float32)[:, None]


def _reverb_s(blend: Blend, settings: Settings, resources: Resources) -> float:
    return room_for(blend, resources.cache).decay_s if max(settings.values_of("room")) else 0


def _play(
    score: Performance,
    draft: DiskBuffer,
    blend: Blend,
    settings: Settings,
    resources: Resources,
    progress: Progress,
    most: int = 2**62,
) -> list[str]:
    """Fill `draft` with the score, at the levels that it is written with. It rings for `most` frames in all."""
    rate = settings.rate or USUAL_RATE
    renderer, remarks = prepare(METHODS[settings.method], blend, settings, resources, score)
    tail_s = 0 if settings.loop or settings.keep_length else settings.tail
    least = max(min(round((score.seconds + tail_s) * rate), most), 1)
    rings_s = max(settings.tail, ring_s(settings)) + _reverb_s(blend, settings, resources)
    frames = least if settings.loop else max(least, round((score.seconds + rings_s) * rate))
    with draft.blank(draft.width) as played:
        remarks += renderer(draft, played, rate=rate, frames=frames, progress=progress)
        for block in _rung_out(played, least, most, rate):
            draft.append(block)
    return remarks


def _loudness_of(
    region: DiskBuffer, whole: Performance, blend: Blend, settings: Settings, resources: Resources, progress: Progress
) -> float:
    """As a power: the loudness that a region has where the whole file is rendered."""
    rate, ceiling = settings.rate or USUAL_RATE, ceiling_for(settings)
    with DiskBuffer(2, region.folder) as draft:
        _play(whole, draft, blend, replace(settings, start=0, loop=False), resources, progress)
        with draft.blank(2) as side_chain:
            limiter = Limiter(side_chain, rate, 2)
            for block in draft.blocks(limiter.block):
                limiter.hear(block)
            gain = np.float32(limiter.drive_for(_LOUDNESS * widening(settings.width), ceiling)[0])
    return gated_power((block * gain for block in region.blocks()), rate, 2)


@contextmanager
def render_midi(
    path: Path,
    blend: Blend,
    settings: Settings,
    resources: Resources,
    edited: NoteList | None,
    *,
    scratch: Path,
    progress: Progress,
) -> Iterator[Rendered]:
    """Notes that were `edited` take the place of the file's."""
    method, rate = METHODS[settings.method], settings.rate or USUAL_RATE
    player = method if method.plays_midi else instant_method()
    has_drums = settings.drums != "mute"
    settings = settings if has_drums else replace(settings, drums=Settings.drums)
    settings, idle = settings.without(("drums", *needing_audio(method.name)))
    remarks = [f"MIDI has no sound of its own, so {name} is left out." for name in idle]
    progress(0, "reading")
    file = read_midi_file(path)
    corpora = corpora_of(blend, resources.cache)
    sequence = sequence_of(file, bpm=settings.tempo, kit=is_kit(corpora))
    exact = settings.loop or settings.keep_length or settings.end is not None or settings.start
    seconds = sequence.stated_s if exact else sequence.seconds
    end = min(seconds, seconds if settings.end is None else settings.end)
    check_region(settings, max(end, 1 / rate) - settings.start if settings.start <= seconds else 0, seconds)
    written = sequence.events if edited is None else events_of(edited, kit=is_kit(corpora))
    events = [event for event in written if has_drums or event.kind != Kind.HIT]
    is_part = settings.start > 0 or end < sequence.seconds
    whole = score = from_midi(events, 0, max(sequence.seconds, end), width=width_of(corpora), last=True)
    if is_part:
        score = replace(
            from_midi(events, settings.start, end, width=width_of(corpora), last=end >= sequence.seconds), whole=whole
        )
    with writing_to(scratch):
        scratch.mkdir(parents=True, exist_ok=True)
    with ExitStack() as buffers:
        before, draft, after, lfe = (buffers.enter_context(DiskBuffer(width, scratch)) for width in (2, 2, 2, 1))
        region, draft.loop = Region(rate, 2, Metadata(), 0, before, draft, after, lfe), settings.loop
        playing = settings if method is player else _for_draft(settings, player.name)
        share = 1 if method is player else 0.2
        most = round(seconds * rate) - round(settings.start * rate) if settings.keep_length else 2**62
        halfway = share * (0.45 if is_part else 0.95)
        remarks += sequence.remarks + _play(score, draft, blend, playing, resources, within(progress, 0, halfway), most)
        loudness, ceiling = _LOUDNESS * widening(settings.width), ceiling_for(settings)
        if is_part:
            loudness = _loudness_of(draft, whole, blend, playing, resources, within(progress, halfway, 0.95 * share))
        progress(0.95 * share, "finishing")
        remarks += turned_down(level(draft, loudness, rate=rate, ceiling=ceiling * (1 - ROUNDING)), ceiling)
        peak = peak_of(draft.blocks())
        if not peak:
            remarks.append("Nothing is played here, so the result is silent. Check the region, the volume and drums.")
        if settings.keep_length:
            before.pad(round(settings.start * rate))
            after.pad(round(seconds * rate) - len(before) - len(draft))
        tempo = Tempo(sequence.bpm, meter=sequence.meter).lasting(region.frames(draft) / rate) if sequence.bpm else None
        region = replace(region, first=len(before), metadata=Metadata(tempo=tempo))
        if method is player:
            yield Rendered(region, draft, peak, ceiling, region.metadata, remarks)
        else:
            settings = replace(settings, tail=_reverb_s(blend, settings, resources))
            renderer, idle = prepare(method, blend, settings, resources)
            with render_region(region, renderer, settings, within(progress, share, 1)) as rendered:
                yield replace(rendered, remarks=[*remarks, *idle, *rendered.remarks])


def _for_draft(settings: Settings, method: str) -> Settings:
    """The draft takes what concerns the whole result, and follows a curve of the blend too."""
    curve = spelled({name: points for name, points in settings.curves.items() if name == BLEND})
    kept = {
        name: getattr(settings, name) for name in ("seed", "loop", "tail", "start", "ceiling", "rate", "keep_length")
    }
    return Settings(method=method, curve=curve or None, **kept)
