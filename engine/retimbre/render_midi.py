"""A MIDI file as the clip. The sampler plays it, and any other method then restyles that draft."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np

from retimbre.audio.buffer import BLOCK, DiskBuffer, peak_of
from retimbre.audio.metadata import Metadata, Tempo
from retimbre.automation import prepare
from retimbre.curves import BLEND, spelled
from retimbre.errors import RetimbreError, writing_to
from retimbre.master import level
from retimbre.methods.registry import METHODS, instant_method
from retimbre.methods.resources import Resources
from retimbre.progress import Progress, within
from retimbre.region import Region, check_region
from retimbre.render import ROUNDING, Rendered, ceiling_for, render_region, turned_down
from retimbre.score.midi_reading import read_midi
from retimbre.score.model import Score
from retimbre.score.written import written_score
from retimbre.settings import USUAL_RATE, Settings
from retimbre.styles.blend import Blend

LOUDNESS_LUFS = -18
_LONGEST_RING_S, _RUNG_OUT = 4, 1e-3  # the second is of the peak: -60 dB
_FADE_S = 0.01


def _rung_out(played: DiskBuffer, least: int, rate: int) -> Iterator[np.ndarray]:
    """Its blocks, up to where the last notes have died away, and for at least so many frames."""
    loud = np.abs(played.read(least, len(played))).max(1, initial=0) > _RUNG_OUT * peak_of(played.blocks())
    end = least + int(np.flatnonzero(np.r_[True, loud])[-1])
    fade = 0 if played.loop else min(round(_FADE_S * rate), end)
    for start in range(0, end - fade, BLOCK):
        yield played.read(start, min(start + BLOCK, end - fade))
    yield played.read(end - fade, end) * np.linspace(1, 0, fade, dtype=np.float32)[:, None]


def _play(
    score: Score, region: Region, blend: Blend, settings: Settings, resources: Resources, progress: Progress
) -> list[str]:
    """Fill `region.dry` with the score at the stated loudness, under the ceiling."""
    method, rate, draft = METHODS[settings.method], region.rate, region.dry
    renderer, notes = prepare(method, blend, settings, resources, score)
    least = max(round((score.seconds + settings.tail * (not settings.loop)) * rate), 1)
    frames = least if settings.loop else max(least, round((score.seconds + _LONGEST_RING_S) * rate))
    with draft.blank(draft.width) as played:
        notes += renderer(draft, played, rate=rate, frames=frames, progress=within(progress, 0, 0.95))
        for block in _rung_out(played, least, rate):
            draft.append(block)
    progress(0.95, "finishing")
    ceiling, loudness = ceiling_for(settings), 10 ** ((LOUDNESS_LUFS + 0.691) / 10)
    return notes + turned_down(level(draft, loudness, rate=rate, ceiling=ceiling * (1 - ROUNDING)), ceiling)


@contextmanager
def render_midi(
    path: Path, blend: Blend, settings: Settings, resources: Resources, *, scratch: Path, progress: Progress
) -> Iterator[Rendered]:
    method, rate = METHODS[settings.method], settings.rate or USUAL_RATE
    player = method if method.plays_midi else instant_method()
    if silent := [preset.name for preset in blend.presets if not preset.examples]:
        raise RetimbreError("wrong_method", f"MIDI is played on a style's audio, and {silent[0]!r} has none.")
    has_drums = settings.drums != "mute"
    settings = settings if has_drums else replace(settings, drums=Settings.drums)
    settings, idle = settings.without(("mix", "keep_below", "drums", *(["strength"] * (method is instant_method()))))
    notes = [f"MIDI has no sound of its own, so {name} is left out." for name in idle]
    progress(0, "reading")
    sequence = read_midi(path)
    end = sequence.seconds if settings.end is None else settings.end
    check_region(
        settings, max(end, 1 / rate) - settings.start if settings.start <= sequence.seconds else 0, sequence.seconds
    )
    score, remarks = written_score(sequence, settings.start, end, drums=has_drums)
    with writing_to(scratch):
        scratch.mkdir(parents=True, exist_ok=True)
    with ExitStack() as buffers:
        before, draft, after, lfe = (buffers.enter_context(DiskBuffer(width, scratch)) for width in (2, 2, 2, 1))
        region, draft.loop = Region(rate, 2, Metadata(), 0, before, draft, after, lfe), settings.loop
        playing = settings if method is player else _for_draft(settings, player.name)
        share = 1 if method is player else 0.2
        notes += remarks + _play(score, region, blend, playing, resources, within(progress, 0, share))
        if not score.notes and not score.hits:
            notes.append("Nothing is played here, so the result is silent. Check the region, the volume and drums.")
        if settings.keep_length:
            before.pad(round(settings.start * rate))
            after.pad(round(sequence.seconds * rate) - len(before) - len(draft))
        tempo = Tempo(sequence.bpm, meter=sequence.meter).lasting(region.frames(draft) / rate) if sequence.bpm else None
        region = replace(region, first=len(before), metadata=Metadata(tempo=tempo))
        if method is player:
            yield Rendered(region, draft, peak_of(draft.blocks()), ceiling_for(settings), region.metadata, notes)
        else:
            renderer, idle = prepare(method, blend, settings := replace(settings, tail=0), resources)
            with render_region(region, renderer, settings, within(progress, share, 1)) as rendered:
                yield replace(rendered, notes=[*notes, *idle, *rendered.notes])


def _for_draft(settings: Settings, method: str) -> Settings:
    """The draft takes what concerns the whole result, and follows a curve of the blend too."""
    curve = spelled({name: points for name, points in settings.curves.items() if name == BLEND})
    kept = {name: getattr(settings, name) for name in ("seed", "loop", "tail", "start", "ceiling")}
    return Settings(method=method, curve=curve or None, **kept)
