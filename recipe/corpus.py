"""The training set: groups of clips, made on all cores and kept in the work folder."""

import functools
import io
import itertools
import multiprocessing
from collections.abc import Sequence
from concurrent.futures import FIRST_EXCEPTION, ProcessPoolExecutor, wait
from pathlib import Path

import torch
from torch import Tensor

from recipe.data import group
from recipe.instruments import Recordings
from retimbre.methods.diffusion.backbones.catalog import COMPACT_FOLDER
from retimbre.methods.diffusion.backbones.style_encoder import StyleEncoder
from retimbre.system.files import write_whole

SHARD = 10
"""Groups in a file."""


def keep(path: Path, value: object) -> None:
    buffer = io.BytesIO()
    torch.save(value, buffer)
    write_whole(path, buffer.getvalue(), replace=True)


@functools.cache
def _tools(soundfont: Path, samples: Path) -> tuple[Recordings, StyleEncoder]:
    torch.set_num_threads(1)
    return Recordings(soundfont, samples), StyleEncoder(COMPACT_FOLDER / "style_encoder/model.safetensors")


def _make(file: Path, seeds: range, soundfont: Path, samples: Path) -> None:
    recordings, encoder = _tools(soundfont, samples)
    made = [group(seed, recordings) for seed in seeds]
    keep(file, (torch.stack([latents.half() for latents, _ in made]), torch.stack([encoder(x) for _, x in made])))


def corpus_of(
    groups: int, work: Path, soundfonts: Sequence[Path], samples: Path, seconds: float | None = None
) -> tuple[Tensor, Tensor]:
    """Each group's latents, and the first token of each of its examples. The files take the sound fonts in turn.

    Once `seconds` have passed, it makes do with the groups that it has begun.
    """
    files = {work / f"groups-{at}.pt": range(at, min(at + SHARD, groups)) for at in range(0, groups, SHARD)}
    with ProcessPoolExecutor(torch.get_num_threads(), multiprocessing.get_context("spawn")) as pool:
        shards = zip(files.items(), itertools.cycle(soundfonts))
        jobs = [pool.submit(_make, file, seeds, font, samples) for (file, seeds), font in shards if not file.exists()]
        wait(jobs, seconds, FIRST_EXCEPTION)
        for job in [job for job in jobs if not job.cancel()]:
            job.result()
    latents, tokens = zip(*(torch.load(file, weights_only=True) for file in files if file.exists()), strict=True)
    return torch.cat(latents), torch.cat(tokens)
