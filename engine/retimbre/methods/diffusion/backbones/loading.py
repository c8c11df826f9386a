"""A folder as a backbone, or one line that says why not."""

from pathlib import Path

import diffusers
import torch
import transformers

from retimbre.devices import device_failed, is_broken, is_out_of_memory, out_of_memory, precision_for
from retimbre.errors import RetimbreError
from retimbre.methods.diffusion.backbones.base import Backbone
from retimbre.methods.diffusion.backbones.catalog import COMPACT_FOLDER, kind_of, require
from retimbre.methods.diffusion.backbones.compact import Compact
from retimbre.methods.diffusion.backbones.riffusion import Riffusion
from retimbre.methods.libraries import first_line
from retimbre.methods.resources import Resources

_PARTS = ("unet", "text_encoder", "tokenizer", "scheduler")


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
    """Parts are loaded one by one, because an old `model_index.json` names classes that no longer exist."""
    for library in (diffusers, transformers):
        library.utils.logging.set_verbosity(library.utils.logging.CRITICAL)
        library.utils.logging.disable_progress_bar()
    kind, own = (Compact, "codec") if kind_of(folder) == "compact" else (Riffusion, "vae")
    try:
        for part in (*_PARTS, own):
            if not (folder / part).is_dir() or not any((folder / part).iterdir()):
                raise FileNotFoundError(f"it has no {part}")
        return kind(folder, device, dtype)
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
