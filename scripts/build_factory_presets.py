"""Rebuild factory styles in `presets/`, from the Debian packages in `presets/CREDITS.md` and our synthesizers."""

import argparse
from dataclasses import replace

from factory.instruments import Note
from factory.styles import STORED, STYLES

from retimbre.audio.decode import Clip
from retimbre.corpus.description import key_name
from retimbre.demo import RATE, Wave
from retimbre.styles.examples import Example, gather
from retimbre.styles.format import SUFFIX, Preset
from retimbre.styles.library import FACTORY


def example_of(sound: Note | Clip | Wave, style: str) -> Example:
    if isinstance(sound, Note):
        return replace(example_of(sound.samples, f"{style} {key_name(sound.root)}"), root=sound.root)
    [example], _ = gather([sound if isinstance(sound, Clip) else Clip(sound, RATE, style)])
    return example


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="the styles to rebuild; all by default")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(STYLES):
        parser.error(f"there is no recipe for {', '.join(sorted(unknown))}")
    for name in arguments.names or STYLES:
        tags, recipe = STYLES[name]
        examples = tuple(example_of(sound, name) for sound in recipe())
        preset = Preset(name, examples, tuple(tags.split()), STORED.get(name, {}))
        (FACTORY / (name + SUFFIX)).write_bytes(preset.to_bytes())


if __name__ == "__main__":
    main()
