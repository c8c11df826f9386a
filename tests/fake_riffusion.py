"""A folder laid out as riffusion/riffusion-model-v1 is, with random weights.

`python tests/fake_riffusion.py FOLDER` writes one at full size (4.3 GB), for timing, or a small one with `--tiny`.
"""

import json
import sys
from pathlib import Path

import torch
from diffusers import AutoencoderKL, UNet2DConditionModel
from transformers import CLIPTextConfig, CLIPTextModel

SCHEDULER = {
    "_class_name": "PNDMScheduler",
    "_diffusers_version": "0.4.0",
    "beta_end": 0.012,
    "beta_schedule": "scaled_linear",
    "beta_start": 0.00085,
    "num_train_timesteps": 1000,
    "set_alpha_to_one": False,
    "skip_prk_steps": True,
    "steps_offset": 1,
    "trained_betas": None,
}
START, END = "<|startoftext|>", "<|endoftext|>"
TINY_UNET = {
    "block_out_channels": (8, 8, 16),
    "down_block_types": ("DownBlock2D", "DownBlock2D", "CrossAttnDownBlock2D"),
    "up_block_types": ("CrossAttnUpBlock2D", "UpBlock2D", "UpBlock2D"),
    "layers_per_block": 1,
    "norm_num_groups": 4,
    "attention_head_dim": 2,
}
TINY_VAE = {"block_out_channels": (4,) * 4, "layers_per_block": 1, "norm_num_groups": 2}
FULL_VAE = {"block_out_channels": (128, 256, 512, 512), "layers_per_block": 2}
ATTENTION_IN_2022 = {"to_q": "query", "to_k": "key", "to_v": "value", "to_out.0": "proj_attn"}


def build(folder, *, full_size=False, seed=0):
    def write(name, text):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text if isinstance(text, str) else json.dumps(text))

    torch.manual_seed(seed)
    letters = [chr(code) for code in range(33, 127)]
    vocabulary = [*letters, *(letter + "</w>" for letter in letters), "so", "un", "soun", "sound</w>", START, END]
    write("tokenizer/vocab.json", {token: index for index, token in enumerate(vocabulary)})
    write("tokenizer/merges.txt", "#version: 0.2\ns o\nu n\nso un\nsoun d</w>\n")
    special = {"bos_token": START, "eos_token": END, "pad_token": END, "unk_token": END}
    write("tokenizer/special_tokens_map.json", special)
    write("tokenizer/tokenizer_config.json", {**special, "model_max_length": 77, "tokenizer_class": "CLIPTokenizer"})
    write("scheduler/scheduler_config.json", SCHEDULER)
    write("model_index.json", {"feature_extractor": ["transformers", "CLIPFeatureExtractor"]})

    width, layers, heads = (768, 12, 12) if full_size else (16, 1, 2)
    config = CLIPTextConfig(
        vocab_size=49408 if full_size else len(vocabulary),
        hidden_size=width,
        intermediate_size=4 * width,
        num_hidden_layers=layers,
        num_attention_heads=heads,
        bos_token_id=0,
        eos_token_id=2,
    )
    config.save_pretrained(folder / "text_encoder")
    # The real file has the key names and the position buffer of transformers 4.
    weights = {
        "text_model." + key.removeprefix("text_model."): v for key, v in CLIPTextModel(config).state_dict().items()
    }
    weights["text_model.embeddings.position_ids"] = torch.arange(77)[None]
    torch.save(weights, folder / "text_encoder/pytorch_model.bin")

    unet = UNet2DConditionModel(sample_size=64, cross_attention_dim=width, **({} if full_size else TINY_UNET))
    unet.save_pretrained(folder / "unet", safe_serialization=False)
    blocks = {"down_block_types": ("DownEncoderBlock2D",) * 4, "up_block_types": ("UpDecoderBlock2D",) * 4}
    vae = AutoencoderKL(sample_size=512, **blocks, **(FULL_VAE if full_size else TINY_VAE))
    vae.save_config(folder / "vae")
    # The real file has the names that diffusers gave the attention's weights in 2022.
    weights = vae.state_dict()
    for new, old in ATTENTION_IN_2022.items():
        weights = {key.replace(f".{new}.", f".{old}."): value for key, value in weights.items()}
    torch.save(weights, folder / "vae/diffusion_pytorch_model.bin")
    return folder


if __name__ == "__main__":
    build(Path(sys.argv[1]), full_size="--tiny" not in sys.argv[2:])
