"""Choosing a device, on pretended GPUs."""

import subprocess
import sys
import warnings

import pytest
import torch

from retimbre import RetimbreError
from retimbre.home import read_stored_device, store_device, stored_device
from retimbre.methods.diffusion.backbones.catalog import COMPACT_FOLDER
from retimbre.methods.diffusion.backbones.loading import load_backbone
from retimbre.methods.resources import Resources
from retimbre.system import devices

TOO_OLD = "CUDA error: no kernel image is available for execution on the device\nCUDA kernel errors might be reported"


@pytest.fixture
def gpus(monkeypatch):
    """Each GPU that torch claims to have, and what it makes of the right answer."""
    claimed, proof = {}, devices._proof
    monkeypatch.setattr(torch.cuda, "is_available", lambda: "cuda" in claimed)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: int("cuda" in claimed))
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: "mps" in claimed)
    monkeypatch.setattr(devices, "_proof", lambda on: claimed.get(on.type, works)(proof(torch.device("cpu"))))
    return claimed


def works(answer):
    return answer * 1.001


def too_old(_):
    raise RuntimeError(TOO_OLD)


def test_auto_takes_the_fastest_device(gpus, home):
    for name in ("cpu", "mps", "cuda"):
        gpus[name] = works
        resources = Resources(home)
        assert (resources.device.type, resources.device_name, resources.device_remarks) == (name, name, [])


@pytest.mark.parametrize(
    ("card", "why"),
    [(too_old, "no kernel image"), (torch.zeros_like, "wrong results"), (lambda x: x * torch.nan, "wrong results")],
)
def test_auto_passes_over_a_card_that_fails_and_says_why(gpus, home, card, why):
    gpus.update(cuda=card, mps=works)
    resources = Resources(home)
    assert resources.device.type == "mps"
    [note] = resources.device_remarks
    assert "Ran on mps, since cuda cannot be used" in note and why in note and "\n" not in note
    with pytest.raises(RetimbreError, match=f"{why}.*Use auto or mps or cpu"):
        devices.choose_device("cuda")


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a CUDA device")
def test_the_real_proof_catches_a_false_claim(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    device, [note] = devices.first_working_device()
    assert device.type != "cuda" and "cuda cannot be used" in note


def test_a_missing_card_is_refused_with_torchs_reason(gpus, monkeypatch):
    gpus["cuda"] = works
    assert devices.choose_device("cuda:0") == torch.device("cuda:0")
    with pytest.raises(RetimbreError, match="no such device"):
        devices.choose_device("cuda:1")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: warnings.warn("The driver is too old.", stacklevel=1))
    assert devices.fault_of("cuda") == "The driver is too old"


def test_auto_follows_the_stored_choice_and_a_named_device_does_not(gpus, home):
    gpus["cuda"] = works
    running = Resources(home)
    assert running.device.type == "cuda"
    running.models["loaded"] = "on the card"
    store_device(home, "cuda")
    assert running.device.type == "cuda" and running.models
    store_device(home, "cpu")
    assert running.device.type == "cpu" and not running.models
    assert Resources(home).device.type == "cpu" and Resources(home, "cuda").device.type == "cuda"


def test_a_stored_card_that_is_gone_gives_way_with_a_note(gpus, home):
    store_device(home, "cuda")
    resources = Resources(home)
    assert resources.device.type == "cpu" and "since cuda cannot be used" in resources.device_remarks[0]
    assert stored_device(home) == "cuda"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_choice_may_be_edited_in_notepad(home, encoding):
    home.mkdir()
    (home / "device.json").write_text('{\r\n"device": "CPU ", "later": 1}\r\n', encoding)
    assert stored_device(home) == "cpu"


@pytest.mark.parametrize(
    "data", [b"", b"\xff", b"{", b"[]", b"{}", b'{"device": 1}', b'{"device": "tpu"}', b"[" * 9999]
)
def test_a_broken_choice_stops_nothing_and_is_kept(gpus, home, data):
    home.mkdir()
    (home / "device.json").write_bytes(data)
    assert stored_device(home) == "auto" and Resources(home).device.type == "cpu"
    with pytest.raises(RetimbreError, match=r"device\.json names no device"):
        read_stored_device(home)
    assert (home / "device.json").read_bytes() == data


def test_only_a_devices_name_is_stored_and_that_loads_no_torch(home):
    with pytest.raises(RetimbreError, match="no device 'gpu'"):
        store_device(home, "gpu")
    code = "import sys; from retimbre.home import *; store_device(home(), 'mps'); sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0 and stored_device(home) == "mps"


@pytest.mark.parametrize(
    ("error", "broken"),
    [
        (RuntimeError("CUDA error: an illegal memory access was encountered"), True),
        (torch.AcceleratorError("unspecified launch failure"), True),
        (RuntimeError("cuDNN error: CUDNN_STATUS_EXECUTION_FAILED"), True),
        (torch.AcceleratorError("CUDA error: out of memory"), False),
        (RuntimeError("The size of tensor a (2) must match the size of tensor b (3)"), False),
        (RetimbreError("bad_audio", "CUDA error.wav is not audio."), False),
    ],
)
def test_a_gpus_own_errors_are_told_from_the_rest(error, broken, home):
    resources = Resources(home, "cpu")
    assert not resources.is_broken_by(error)
    assert resources.device and devices.is_broken(error) == resources.is_broken_by(error) == broken


@pytest.mark.parametrize(
    "words",
    [
        "MPS backend out of memory (MPS allocated: 8.10 GB, other allocations: 1.02 GB, max allowed: 9.07 GB).",
        "Invalid buffer size: 16.00 GB",
        "DefaultCPUAllocator: not enough memory: you tried to allocate 4294967296 bytes.",
        "unable to mmap 3438354725 bytes from file <unet.bin>: Cannot allocate memory (12)",
        "CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`",
        "cuDNN error: CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED",
        "cuFFT error: CUFFT_ALLOC_FAILED",
    ],
)
def test_each_systems_words_for_a_lack_of_memory_are_known_and_blame_no_card(words):
    assert devices.is_out_of_memory(RuntimeError(words)) and not devices.is_broken(RuntimeError(words))


def test_a_real_lack_of_memory_is_told_from_other_errors():
    with pytest.raises(RuntimeError) as raised:
        torch.empty(2**60, dtype=torch.uint8)
    assert devices.is_out_of_memory(raised.value)
    assert not devices.is_out_of_memory(RuntimeError("CUDA error: an illegal memory access was encountered"))
    assert not devices.is_out_of_memory(RetimbreError("bad_audio", "out of memory.wav is not audio."))


def test_a_card_that_fails_while_loading_does_not_blame_the_backbone(riffusion_folder, monkeypatch):
    monkeypatch.setattr("retimbre.methods.diffusion.backbones.base.Backbone._adopt", lambda *_: too_old(None))
    with pytest.raises(RetimbreError, match=r"The GPU failed: CUDA error: no kernel.*retimbre device cpu") as raised:
        load_backbone(riffusion_folder, torch.device("cpu"), torch.float32)
    assert devices.is_broken(raised.value)


def test_compact_keeps_its_channels_first_on_a_device_like_mps(compact, monkeypatch):
    assert devices.layout_for(torch.device("mps")) == torch.contiguous_format
    monkeypatch.setattr(devices, "_CHANNELS_FIRST", ("cpu",))
    other, tensors = load_backbone(COMPACT_FOLDER, torch.device("cpu"), torch.float32), []
    for layer in other.unet.modules():
        if isinstance(layer, torch.nn.Conv2d):
            layer.register_forward_pre_hook(lambda layer, inputs: tensors.extend([layer.weight, *inputs]))
    latents = compact.encode(torch.rand(1, 1, 512, 128, generator=torch.Generator().manual_seed(0)))
    first, last = (one.predict(latents, torch.tensor([500]), one.embed(None), latents) for one in (other, compact))
    assert tensors and all(tensor.is_contiguous() for tensor in tensors)
    assert torch.allclose(first, last, atol=1e-4)


def test_a_core_is_spared_and_taken_back(engine):
    usual, counts = torch.get_num_threads(), []
    torch.set_num_threads(3)
    assert engine.resources.device.type == "cpu"
    for spare in (False, True, True, False):
        engine.resources.spare_a_core(spare)
        counts.append(torch.get_num_threads())
    torch.set_num_threads(usual)
    assert counts == [3, 2, 2, 3]
