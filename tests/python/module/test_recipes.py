"""The Python in docs/recipes.md, against PyTorch."""

import re
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch.nn import functional

from support import ROOT

random = np.random.default_rng(5)


def draw(*shape):
    return random.standard_normal(shape, np.float32)


@pytest.fixture
def recipes():
    names = {}
    for block in re.findall(r"```python\n(.*?)```", (ROOT / "docs/recipes.md").read_text(), re.S):
        exec(block, names)
    return SimpleNamespace(**names)


def attention(q, k, v):
    tensors = (torch.from_numpy(each) for each in (q, k, v))
    return functional.scaled_dot_product_attention(
        *tensors, is_causal=True, enable_gqa=True
    ).numpy()


def assert_near(found, wanted, share):
    assert np.linalg.norm(found - wanted) < share * np.linalg.norm(wanted)


@pytest.mark.parametrize(("name", "share"), [("step", 1e-3), ("quantized_step", 0.02)])
def test_a_prompt_and_then_single_tokens(recipes, name, share):
    q, k, v = draw(8, 40, 64), draw(2, 40, 64), draw(2, 40, 64)
    wanted = attention(q, k, v)
    for start, end in (0, 38), (38, 39), (39, 40):
        found = getattr(recipes, name)(*(each[:, start:end] for each in (q, k, v)), start)
        assert_near(found, wanted[:, start:end], share)


def test_sequences_share_a_pool(recipes):
    q, k, v, lengths = draw(3, 8, 40, 64), draw(3, 2, 40, 64), draw(3, 2, 40, 64), [40, 1, 16]
    recipes.key_pool.fill(np.nan)
    recipes.value_pool.fill(np.nan)
    for token, sequence in np.ndindex(40, 3):
        if token < lengths[sequence]:
            recipes.append(sequence, k[sequence, :, token], v[sequence, :, token])
    last = np.s_[range(3), :, np.array(lengths) - 1]
    assert_near(recipes.decode(q[last][:, :, None])[:, :, 0], attention(q, k, v)[last], 1e-3)


def test_a_mixture_of_experts(recipes):
    x, router = draw(9, 64), draw(5, 64) / 8
    weights = [draw(5, 96, 64) / 8, draw(5, 96, 64) / 8, draw(5, 64, 96) / 8]
    found = recipes.mixture(x, router, *map(recipes.load_experts, weights))
    x, router, gate, up, down = map(torch.from_numpy, (x, router, *weights))
    chances, chosen = (x @ router.T).softmax(-1).topk(2)
    shares = torch.zeros(9, 5).scatter(1, chosen, chances / chances.sum(-1, keepdim=True))
    every = (functional.silu(x @ gate.mT) * (x @ up.mT)) @ down.mT
    assert_near(found, torch.einsum("te,etw->tw", shares, every).numpy(), 0.03)
