"""The backbones that exist, where they are, and how the dials act on each."""

import os
from pathlib import Path

from retimbre.errors import RetimbreError
from retimbre.settings import Tuning

COMPACT_FOLDER = Path(__file__).parent / "compact_weights"
NAMES = ("compact", "riffusion")
TUNINGS = {
    "compact": Tuning(guidance=2.0, draft_steps=1, standard_steps=3, least_depth=0.7, curve=1.7),
    "riffusion": Tuning(guidance=4.0, draft_steps=5, standard_steps=10, least_depth=0.0, curve=1.0),
}
ITERATIONS = {"compact": 120, "riffusion": 3000}
MAX_ITERATIONS = 100_000


def folder_of(backbone: str, home: Path) -> Path:
    """A backbone's name, or else the path of a folder in diffusers' layout."""
    return {"compact": COMPACT_FOLDER, "riffusion": home / "backbones" / "riffusion"}.get(backbone, Path(backbone))


def is_installed(backbone: str, home: Path) -> bool:
    return os.path.isdir(folder_of(backbone, home) / "unet")  # noqa: PTH112


def require(backbone: str, home: Path) -> Path:
    if is_installed(backbone, home):
        return folder_of(backbone, home).resolve()
    if backbone == "riffusion":
        raise RetimbreError("missing_backbone", "Riffusion is not installed. Run `retimbre pull riffusion`.")
    raise RetimbreError(
        "missing_backbone", f"{backbone} is not a backbone. Give {', '.join(NAMES)} or a folder in diffusers' layout."
    )


def kind_of(folder: Path) -> str:
    """Which of NAMES a folder's architecture is."""
    return "compact" if (folder / "style_encoder").is_dir() else "riffusion"
