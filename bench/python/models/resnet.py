"""examples/resnet, on one photo of 224 by 224, beside timm's model in PyTorch and ONNX Runtime."""

from __future__ import annotations

import ctypes
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from models import case
from models.memory import resident_growth
from models.rivals import check_outputs, ort_offer
from peers.binding import Setting
from peers.case import Memory, Offer
from peers.host import struct

MODEL = "timm/resnet18.a1_in1k"
ACTIVATION_BYTES = 4 * 64 * (112 * 112 + 56 * 56)

ContextOptions = struct(size=ctypes.c_size_t, target=ctypes.c_int, threads=ctypes.c_int)


class ResNet:
    """The example's C library, which the build leaves beside Wick's own."""

    def __init__(self) -> None:
        import wick

        self.library = ctypes.CDLL(str(Path(wick.__file__).parents[2] / "lib" / "libresnet.so"))
        self.library.wick_error_message.restype = ctypes.c_char_p
        self.net, self.context = ctypes.c_void_p(), ctypes.c_void_p()

    def check(self, status: int) -> None:
        if status:
            raise ValueError(self.library.wick_error_message().decode())

    def load(self, path: Path, threads: int) -> ResNet:
        options = ContextOptions(ctypes.sizeof(ContextOptions), 0, threads)
        self.check(self.library.wick_context_create(*map(ctypes.byref, (options, self.context))))
        self.check(self.library.resnet_load(self.context, bytes(path), ctypes.byref(self.net)))
        return self

    def run(self, pixels: Any, logits: Any) -> Any:
        addresses = (ctypes.c_void_p(array.ctypes.data) for array in (pixels, logits))
        self.check(self.library.resnet_run(self.net, *addresses))
        return logits

    def __del__(self) -> None:
        self.library.resnet_free(self.net)
        self.library.wick_context_destroy(self.context)


def loader(path: Path) -> Callable[[], object]:
    return partial(ResNet().load, path, 1)


def torch_offers(pixels: Any, setting: Setting) -> list[Offer]:
    import timm
    import torch

    model = timm.create_model(f"hf-hub:{MODEL}", pretrained=True).eval()
    last = torch.from_numpy(pixels).permute(0, 3, 1, 2)
    offers = [ort_offer(model, (last.contiguous(),), setting)] if "ort" in setting.peers else []
    # Frozen, its norms are folded, and oneDNN packs its weights and fuses its activations.
    model = model.to(memory_format=torch.channels_last)
    frozen = torch.compile(model, options={"freezing": True})
    for name, form in (("torch", model), ("torch.compile", frozen)):
        offers.append(Offer(name, setting.threads, partial(torch.no_grad()(form), last)))
    return offers


def offers(setting: Setting) -> list[Offer]:
    import numpy as np
    from huggingface_hub import hf_hub_download

    path = Path(hf_hub_download(MODEL, "model.safetensors"))
    pixels = np.random.default_rng(0).standard_normal((1, 224, 224, 3), np.float32)
    work = partial(ResNet().load(path, setting.threads).run, pixels, np.empty(1000, np.float32))
    memory = Memory(resident_growth(partial(loader, path)), path.stat().st_size + ACTIVATION_BYTES)
    rivals = torch_offers(pixels, setting) if "torch" in setting.peers else []
    return check_outputs([Offer("wick", setting.threads, work, memory=memory), *rivals])


CASES = [case("resnet18.224", 1.2, offers)]
