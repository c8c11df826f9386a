"""The backbones that exist, and where they are."""

import hashlib
import os
from functools import cache
from pathlib import Path

from retimbre.cures import Cure
from retimbre.errors import RetimbreError
from retimbre.methods.registry import TUNINGS

COMPACT_FOLDER = Path(__file__).parent / "compact_weights"
NAMES = tuple(TUNINGS)
ITERATIONS = {"compact": 60, "riffusion": 3000}


def folder_of(backbone: str, home: Path) -> Path:
    """A backbone's name, or else the path of a folder in diffusers' layout."""
    return {"compact": COMPACT_FOLDER, "riffusion": home / "backbones" / "riffusion"}.get(backbone, Path(backbone))


def is_installed(backbone: str, home: Path) -> bool:
    return os.path.isdir(folder_of(backbone, home) / "unet")  # noqa: PTH112


def require(backbone: str, home: Path) -> Path:
    if is_installed(backbone, home):
        return folder_of(backbone, home).resolve()
    if backbone == "riffusion":
        raise RetimbreError("missing_backbone", f"Riffusion is not installed. {Cure.PULL.format(backbone)}")
    raise RetimbreError(
        "missing_backbone", f"{backbone} is not a backbone. Give {', '.join(NAMES)} or a folder in diffusers' layout."
    )


@cache
def compact_fingerprint(folder: Path = COMPACT_FOLDER) -> str:
    """The `fingerprint` that Compact has once it is loaded from that folder, found without torch."""
    from safetensors import SafetensorError, safe_open

    try:
        with safe_open(folder / "unet/model.safetensors", "numpy") as file:
            tables = [file.get_tensor(name).astype("float16") for name in ("down.0.weight", "out.weight")]
    except (SafetensorError, OSError) as error:
        raise RetimbreError("bad_backbone", f"The weights in {folder} are damaged. Install Retimbre again.") from error
    return hashlib.sha256(b"".join(table.tobytes() for table in tables)).hexdigest()[:16]


def kind_of(backbone: str | Path) -> str:
    """Which of NAMES a backbone is, or a folder's architecture."""
    if backbone in NAMES:
        return str(backbone)
    return "compact" if os.path.isdir(Path(backbone, "style_encoder")) else "riffusion"  # noqa: PTH112
