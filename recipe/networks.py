"""Compact as something to train: made new or loaded, and saved as a backbone folder."""

import shutil
from pathlib import Path

from safetensors.torch import save_file

from retimbre.methods.diffusion.backbones.catalog import COMPACT_FOLDER
from retimbre.methods.diffusion.backbones.refiner import Refiner


def export(unet: Refiner, folder: Path) -> Path:
    """Write a backbone folder, in half precision. The style encoder stays as it is, so a word keeps its meaning."""
    shutil.copytree(COMPACT_FOLDER, folder, dirs_exist_ok=True)
    weights = {key: value.cpu().half().contiguous() for key, value in unet.state_dict().items()}
    save_file(weights, folder / "unet/model.safetensors")
    return folder
