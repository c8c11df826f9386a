"""Speech for the benchmarks: Piper's voices say it, and Whisper hears it. A folder keeps their slow work."""

import functools
import hashlib
import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime  # type: ignore[import-not-found, import-untyped, unused-ignore]
import piper  # type: ignore[import-not-found, import-untyped, unused-ignore]
import soundfile
import transformers
from huggingface_hub import hf_hub_download
from transformers.models.whisper.english_normalizer import BasicTextNormalizer

from retimbre.audio.decode import Clip, read_audio
from retimbre_evaluation.measures import RATE, mono_of

SENTENCES = tomllib.loads(Path(__file__).with_name("voices.toml").read_text(encoding="utf-8"))
SPEAKERS = {
    "ljspeech": ("en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx", "first"),
    "john": ("en/en_US/john/medium/en_US-john-medium.onnx", "first"),
    "cori": ("en/en_GB/cori/high/en_GB-cori-high.onnx", "second"),
}
"""Each one's model, and the sentences that it reads for training."""
_PAUSE_S = 0.25
_MOST_TOKENS = 160  # for 30 s: Whisper can repeat itself for far longer
plain = BasicTextNormalizer()


def speech(work: Path, speaker: str, sentences: str, take: int = 0) -> list[Clip]:
    paths = [work / f"{speaker}-{sentences}-{take}-{index}.wav" for index in range(len(SENTENCES[sentences]))]
    if not all(path.exists() for path in paths):
        work.mkdir(parents=True, exist_ok=True)
        onnxruntime.set_seed(take)
        model, config = (
            hf_hub_download("rhasspy/piper-voices", SPEAKERS[speaker][0] + suffix) for suffix in ("", ".json")
        )
        voice = piper.PiperVoice.load(model, config)
        for path, text in zip(paths, SENTENCES[sentences], strict=True):
            samples = np.concatenate([chunk.audio_float_array for chunk in voice.synthesize(text)])
            soundfile.write(path, samples / 2, voice.config.sample_rate)
    return [read_audio(path) for path in paths]


def joined(clips: Sequence[Clip], name: str = "") -> Clip:
    """One after another, in mono, with pauses."""
    pause = round(_PAUSE_S * clips[0].rate)
    return Clip(np.concatenate([np.pad(np.ravel(clip.samples), (0, pause)) for clip in clips]), clips[0].rate, name)


def parted(whole: Clip, clips: Sequence[Clip]) -> list[Clip]:
    """What was made of the `joined` clips, cut where they meet."""
    ends = np.cumsum([len(clip.samples) + round(_PAUSE_S * whole.rate) for clip in clips])
    return [Clip(part, whole.rate) for part in np.split(whole.samples, ends[:-1])]


@functools.cache
def _whisper() -> tuple[Any, Any]:
    transformers.logging.set_verbosity_error()
    transformers.utils.logging.disable_progress_bar()
    kinds = transformers.WhisperProcessor, transformers.WhisperForConditionalGeneration
    return kinds[0].from_pretrained("openai/whisper-base"), kinds[1].from_pretrained("openai/whisper-base")


def transcript(work: Path, clip: Clip) -> str:
    """What Whisper base hears in up to 30 s, in lower case and without punctuation."""
    audio = mono_of(clip)
    path = work / f"{hashlib.sha256(audio.data).hexdigest()[:16]}.txt"
    if not path.exists():
        processor, model = _whisper()
        features = processor(audio, sampling_rate=RATE, return_tensors="pt").input_features
        tokens = model.generate(features, language="en", num_beams=1, max_new_tokens=_MOST_TOKENS)
        path.write_text(plain(processor.decode(tokens[0], skip_special_tokens=True)).strip(), encoding="utf-8")
    return path.read_text(encoding="utf-8")
