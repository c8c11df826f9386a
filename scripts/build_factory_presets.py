"""Rebuild factory styles in `presets/`, from the recordings in `presets/CREDITS.md` and from our synthesizers."""

import argparse
from pathlib import Path

from factory.styles import STYLES, Folders

from retimbre.audio.decode import Clip
from retimbre.styles.examples import gather
from retimbre.styles.format import SUFFIX, Preset
from retimbre.styles.library import FACTORY
from retimbre.synth import RATE


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("audio", type=Path, help="the recordings, laid out as factory/styles.py names them")
    parser.add_argument("names", nargs="*", help="the styles to rebuild; all by default")
    parser.add_argument("--sonic-pi", type=Path, default=Path("/usr/share/sonic-pi/samples"), help="its samples")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(STYLES):
        parser.error(f"there is no recipe for {', '.join(sorted(unknown))}")
    for name in arguments.names or STYLES:
        tags, recipe = STYLES[name]
        sounds = recipe(Folders(arguments.audio, arguments.sonic_pi))
        clips = [sound if isinstance(sound, Clip) else Clip(sound, RATE, name) for sound in sounds]
        (FACTORY / (name + SUFFIX)).write_bytes(Preset(name, gather(clips)[0], tuple(tags.split())).to_bytes())


if __name__ == "__main__":
    main()
