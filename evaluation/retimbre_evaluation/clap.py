"""The two scores of Li et al., by CLAP (Wu et al., 2023), which puts sounds and descriptions in one space."""

import numpy as np
import torch
import transformers
from torch import Tensor
from torch.nn import functional

from retimbre.audio.decode import Clip
from retimbre.errors import RetimbreError
from retimbre_evaluation.measures import mono_of

USUAL_MODEL = "laion/clap-htsat-unfused"


class Clap:
    def __init__(self, model: str, *, download: bool = True) -> None:
        transformers.utils.logging.disable_progress_bar()
        try:
            self._model = transformers.ClapModel.from_pretrained(model, local_files_only=not download).eval()
            self._processor = transformers.ClapProcessor.from_pretrained(model, local_files_only=not download)
        except (OSError, ValueError) as error:
            raise RetimbreError(
                "missing_model", f"Could not load {model}. Check the connection, or give a CLAP folder with --clap."
            ) from error

    @classmethod
    def installed(cls) -> "Clap | None":
        try:
            return cls(USUAL_MODEL, download=False)
        except RetimbreError:
            return None

    @torch.no_grad()
    def hear(self, clip: Clip) -> Tensor:
        """The mean over even pieces. CLAP would crop anything longer than its 10 s at random."""
        extract = self._processor.feature_extractor
        mono = mono_of(clip, extract.sampling_rate)
        pieces = np.array_split(mono, -(-len(mono) // extract.nb_max_samples))
        inputs = (extract(piece, sampling_rate=extract.sampling_rate, return_tensors="pt") for piece in pieces)
        vectors = torch.cat([self._model.get_audio_features(**one).pooler_output for one in inputs])
        return functional.normalize(functional.normalize(vectors).mean(0), dim=0)

    @torch.no_grad()
    def read(self, style: str) -> Tensor:
        """A style's name is its description."""
        text = f"the sound of {style.replace('-', ' ').replace('_', ' ')}"
        tokens = self._processor.tokenizer([text], truncation=True, return_tensors="pt")
        return functional.normalize(self._model.get_text_features(**tokens).pooler_output[0], dim=0)

    def score(self, output: Clip, content: Tensor, description: Tensor) -> dict[str, float]:
        heard = self.hear(output)
        return {"clap_content": float(heard @ content), "clap_style": float(heard @ description)}
