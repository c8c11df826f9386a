"""A multisample as an SFZ file, with its WAVs in a folder beside it."""

import hashlib
import json
import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from retimbre import __version__
from retimbre.audio.encode import Destination, slug
from retimbre.audio.folders import RECIPE_KEY
from retimbre.audio.metadata import Loop, Metadata
from retimbre.audio.writer import Audio
from retimbre.dsp.series import runs_of
from retimbre.errors import printable
from retimbre.render.multisample import Multisample
from retimbre.render.zone import BITS, RATE, Zone
from retimbre.styles.cache import Cache
from retimbre.styles.format import Preset
from retimbre.system.files import already_exists, unlimited, write_whole

_RELEASE_LENGTHS = 9  # time constants in SFZ's release, which ends near -80 dB
_CHOKES = {"closed hat": {"group": 1}, "open hat": {"group": 2, "off_by": 1}}
_IN_MEMORY = "<control> hint_ram_based=1"  # or sfizz may cut a key's first note short in an offline bounce


@dataclass(frozen=True)
class Exported:
    path: Path
    folder: Path
    samples: int
    has_kit: bool

    def __str__(self) -> str:
        kit = " Its kit is on General MIDI's keys, under middle C." if self.has_kit else ""
        return f"Wrote {self.path}, and {self.samples} samples in {self.folder}. Keep the two together.{kit}"


def _word(text: str) -> str:
    """For a file's name. SFZ gives a meaning to `=`, `<`, `#`, `$`, `//` and spaces, so none of those is left."""
    return slug(text.replace("#", "s"))[:40].rstrip("-")


def _regions(zone: Zone, sample: str, turn: int, turns: int) -> Iterator[str]:
    opcodes: dict[str, object] = {"pitch_keytrack": 0, "loop_mode": "one_shot", **_CHOKES.get(zone.name, {})}
    if zone.root is not None:
        opcodes = {"pitch_keycenter": zone.root, "ampeg_release": round(_RELEASE_LENGTHS * zone.release_s, 3)}
        opcodes["loop_mode"] = "loop_continuous" if zone.loop else "no_loop"
    if zone.attack_s:
        opcodes["ampeg_attack"] = zone.attack_s
    if zone.loop:
        opcodes |= {"loop_start": zone.loop[0], "loop_end": zone.loop[1] - 1}
    if turns > 1:
        opcodes |= {"seq_length": turns, "seq_position": turn + 1}
    for low, stop in runs_of(np.isin(np.arange(128), zone.keys)):
        reach = {"lokey": low, "hikey": stop - 1, "lovel": zone.velocities[0], "hivel": zone.velocities[-1]}
        words = {**reach, **opcodes, "sample": sample}
        yield " ".join(["<region>", *(f"{name}={value}" for name, value in words.items())])


def _save(zone: Zone, path: Path) -> None:
    metadata = Metadata(root=zone.root, loops=(Loop(*zone.loop),) if zone.loop else ())
    comment = json.dumps({RECIPE_KEY: __version__})  # or a folder that holds it would take it for an example
    frames, channels = zone.audio.shape
    Destination(path, path.stem, bits=BITS).save(Audio([zone.audio], RATE, channels, frames, comment, metadata), 1)


@contextmanager
def _all_or_none(folder: Path) -> Iterator[list[Path]]:
    """A list for the files that are made in `folder`. On a failure they go again, and the folder if that empties it."""
    made: list[Path] = []
    try:
        yield made
    except BaseException:
        with suppress(OSError):
            for file in made:
                unlimited(file).unlink()
            unlimited(folder).rmdir()
        raise


def _mark(zones: Sequence[Zone]) -> str:
    digest = hashlib.sha256()
    for zone in zones:
        digest.update(zone.audio[::64].tobytes())
    return digest.hexdigest()[:6]


def export_sfz(preset: Preset, path: Path, *, replace: bool = False) -> Exported:
    """The folder's name has a hash of the sound. So no export changes the samples that another one's users play."""
    if os.path.lexists(unlimited(path)) and not replace:
        raise already_exists(path)
    multisample = Multisample(preset, Cache())
    zones = multisample.zones()
    folder = path.absolute().with_name(f"{_word(path.stem)}-samples-{_mark(zones)}")
    takes = defaultdict[str, list[Zone]](list)
    for zone in zones:
        takes[zone.name].append(zone)
    title = re.sub(r"[<>#$/*=\\]", " ", printable(preset.name))  # Some players look for headers even in a comment.
    lines = [f"// {title}", "// Sampled by Retimbre", _IN_MEMORY]
    with _all_or_none(folder) as made:
        for name, turns in takes.items():
            for turn, zone in enumerate(turns):
                file = folder / f"{_word(preset.name)}_{_word(name)}_rr{turn + 1}.wav"
                if not unlimited(file).exists():  # one that is there is this one, or the user's own edit of it
                    _save(zone, file)
                    made.append(file)
                lines += _regions(zone, f"{folder.name}/{file.name}", turn, len(turns))
        write_whole(path, "\n".join([*lines, ""]).encode(), replace=replace)
    return Exported(path, folder, len(zones), multisample.has_kit)
