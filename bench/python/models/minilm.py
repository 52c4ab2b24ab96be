"""examples/embed.py beside transformers' model in PyTorch and ONNX Runtime, from the same tokens.

The sentences have one length, so that the peers do no work on padding.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from functools import partial
from typing import Any

from models import EXAMPLES, case
from models.memory import resident_growth
from models.rivals import check_outputs, ort_offer
from peers.binding import Setting
from peers.case import Memory, Offer

sys.path.append(str(EXAMPLES))


def loader(folder: str) -> Callable[[], object]:
    from embed import Encoder

    return partial(Encoder, folder)


def torch_offers(folder: str, tokens: Any, setting: Setting) -> list[Offer]:
    import torch
    from transformers import BertModel

    class Pooled(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.bert = BertModel.from_pretrained(folder, add_pooling_layer=False)

        def forward(self, ids: torch.Tensor) -> torch.Tensor:
            return torch.nn.functional.normalize(self.bert(ids).last_hidden_state.mean(1))

    model, ids = Pooled().eval(), torch.from_numpy(tokens)
    offers = [ort_offer(model, (ids,), setting)] if "ort" in setting.peers else []
    return [*offers, Offer("torch", setting.threads, partial(torch.no_grad()(model.forward), ids))]


def offers(count: int, length: int, setting: Setting) -> list[Offer]:
    import numpy as np

    from embed import DEFAULT_MODEL, Encoder, find_folder

    folder = find_folder(DEFAULT_MODEL)
    tokens = np.random.default_rng(0).integers(1000, 30000, (count, length))
    work = partial(Encoder(str(folder)).embed_tokens, tokens.tolist())
    weights = (folder / "model.safetensors").stat().st_size
    memory = Memory(resident_growth(partial(loader, str(folder))), weights) if count == 1 else None
    rivals = torch_offers(str(folder), tokens, setting) if "torch" in setting.peers else []
    return check_outputs([Offer("wick", setting.threads, work, memory=memory), *rivals])


CASES = [
    case(f"minilm.{count}x{length}", 1.05, partial(offers, count, length))
    for count, length in ((1, 16), (1, 128), (16, 32))
]
