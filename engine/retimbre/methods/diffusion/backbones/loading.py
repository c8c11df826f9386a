"""A folder as a backbone, or one line that says why not."""

import pkgutil
from pathlib import Path

import torch

from retimbre.errors import RetimbreError
from retimbre.methods.diffusion.backbones.base import Backbone
from retimbre.methods.diffusion.backbones.catalog import COMPACT_FOLDER, kind_of, require
from retimbre.methods.libraries import first_line
from retimbre.methods.resources import Resources
from retimbre.system.devices import device_failed, is_broken, is_out_of_memory, out_of_memory, precision_for

_KINDS = {
    "compact": ("compact:Compact", ("unet", "style_encoder")),
    "riffusion": ("riffusion:Riffusion", ("unet", "text_encoder", "tokenizer", "scheduler", "vae")),
}
"""Each one's class and its parts. The class is named as text, since Riffusion's libraries take seconds to import."""


def resident_backbone(name: str, resources: Resources) -> Backbone:
    """Load a backbone by name or folder, or return the one in memory."""
    folder = require(resources.stand_ins.get(name, name), resources.home)
    with resources.loading:
        device, models = resources.device, resources.models  # in this order, as a change of device drops the models
        if folder not in models:
            models[folder] = load_backbone(folder, device, precision_for(device))
    backbone: Backbone = models[folder]
    return backbone


def load_backbone(folder: Path, device: torch.device, dtype: torch.dtype) -> Backbone:
    entry, parts = _KINDS[kind_of(folder)]
    try:
        for part in parts:
            if not (folder / part).is_dir() or not any((folder / part).iterdir()):
                raise FileNotFoundError(f"it has no {part}")
        backbone: Backbone = pkgutil.resolve_name(f"{__package__}.{entry}")(folder, device, dtype)
        return backbone
    except Exception as error:  # each library has errors of its own for a damaged file
        if is_out_of_memory(error):
            raise out_of_memory(device) from error
        if is_broken(error):
            raise device_failed(error) from error
        built_in = folder.resolve() == COMPACT_FOLDER.resolve()
        cure = "Install Retimbre again" if built_in else "Remove it, and pull or copy it again"
        raise RetimbreError(
            "bad_backbone", f"The backbone in {folder} does not load: {first_line(error)}. {cure}."
        ) from error
