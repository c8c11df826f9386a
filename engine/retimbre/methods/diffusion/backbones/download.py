"""Fetching Riffusion: only the parts that are used, and installed only once all of them are there."""

import shutil
from pathlib import Path
from typing import Any

from retimbre.errors import Cancelled, RetimbreError, writing_to
from retimbre.methods.diffusion.backbones.catalog import folder_of
from retimbre.progress import Progress, no_progress

REPOSITORY = "riffusion/riffusion-model-v1"
GIGABYTES = 4.3
LICENCE = "CreativeML OpenRAIL-M"
LICENCE_URL = f"https://huggingface.co/{REPOSITORY}"
FILES = (
    "scheduler/scheduler_config.json",
    "tokenizer/merges.txt",
    "tokenizer/special_tokens_map.json",
    "tokenizer/tokenizer_config.json",
    "tokenizer/vocab.json",
    "text_encoder/config.json",
    "vae/config.json",
    "unet/config.json",
    "text_encoder/pytorch_model.bin",
    "vae/diffusion_pytorch_model.bin",
    "unet/diffusion_pytorch_model.bin",
)


def pull_riffusion(home: Path, progress: Progress = no_progress) -> Path:
    """Download into the home. A second call keeps the files that the first one finished."""
    from huggingface_hub import hf_hub_download
    from huggingface_hub.utils.tqdm import tqdm

    target = folder_of("riffusion", home)
    partial = target.with_suffix(".partial")
    with writing_to(partial):
        partial.mkdir(parents=True, exist_ok=True)

    def fetched() -> int:
        return sum((partial / name).stat().st_size for name in FILES if (partial / name).exists())

    class Report(tqdm):
        def __init__(self, *_: Any, initial: float = 0, **__: Any) -> None:
            super().__init__(disable=True)  # type: ignore[no-untyped-call]
            self.bytes = fetched() + initial

        def update(self, n: float = 1) -> None:
            self.bytes += n
            progress(min(self.bytes / (GIGABYTES * 1e9), 1), "downloading")

    if shutil.disk_usage(partial).free + fetched() < GIGABYTES * 1e9:
        raise RetimbreError("disk_full", f"Riffusion needs {GIGABYTES} GB in {home}. Free some space.")
    for name in FILES:
        try:
            hf_hub_download(REPOSITORY, name, local_dir=partial, tqdm_class=Report)
        except Cancelled:
            raise
        except (
            Exception
        ) as error:  # the hub's client raises its HTTP library's errors, which share no base with its own
            raise RetimbreError(
                "download_failed",
                f"Could not download {name} from {REPOSITORY} ({type(error).__name__}). Check the connection and "
                "run the command again, or give a copy's folder with --backbone.",
            ) from error
    with writing_to(target):
        return partial.rename(target)
