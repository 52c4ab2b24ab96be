"""Backward ops against PyTorch's autograd, and as PyTorch custom ops."""

import runpy
from math import inf

import pytest
import torch
from torch.nn import functional

import wick
from support import ROOT, refused

TEMPLATES = """
poly = op { f64, function(x) return x * x + 5 * x + 4 end }
guarded = op { f64, function(x) return where(gt(x, 0), log(x) * log(x), x) end }
dot = op { f64, function(a, b) return sum(a * b) end }
moments = op { f64, outputs = { "centred", "middle" },
  function(x) return x - mean(x), mean(x) end }
unit = op { f64, function(x)
  local length = sqrt(sum(x * x))
  return where(gt(length, 0), x / length, 0)
end }
local pair = op { f64, function(a, b) return a * b, exp(b) end,
  derivative = function(g, h, a, b, _, z) return g * b, g * a + h * z end }
mixed = op { f64, function(x) return add(pair(x, mean(x))) end }
twice = op { f64, outputs = { "total", "normed" }, function(x, residual, gate, weight, bias)
  local total = x + rms_norm(residual, gate, 0)
  return total, layer_norm(total, weight, bias, 0)
end }
running = op { f64, function(x) return cumsum(rms_norm(x, constant(1, f64))) + mean(x) end }
twice_backward = backward(twice)
unit_backward, mixed_backward = backward(unit), backward(mixed)
for name, forward in pairs { poly = poly, guarded = guarded, dot = dot, moments = moments } do
  _ENV[name .. "_backward"] = backward(forward)
end
for _, name in ipairs { "prod", "max", "var", "logsumexp" } do
  _ENV[name] = op { f64, function(x) return builtin[name](x) end }
  _ENV[name .. "_backward"] = backward(_ENV[name])
end
"""
RENAMED = {
    "sqr": torch.square,
    "recip": torch.reciprocal,
    "cbrt": lambda x: x.sign() * x.abs() ** (1 / 3),
    "gelu_tanh": lambda x: functional.gelu(x, approximate="tanh"),
    "swiglu": lambda gate, up: functional.silu(gate) * up,
    "geglu": lambda gate, up: functional.gelu(gate) * up,
    "softmax": lambda x: x.softmax(-1),
    "log_softmax": lambda x: x.log_softmax(-1),
    "cumsum": lambda x: x.cumsum(-1),
    "cumprod": lambda x: x.cumprod(-1),
    "cummax": lambda x: x.cummax(-1).values,
    "cummin": lambda x: x.cummin(-1).values,
    "rms_norm": lambda x, weight: functional.rms_norm(x, (6,), weight, 1e-5),
    "layer_norm": lambda x, weight, bias: functional.layer_norm(x, (6,), weight, bias),
    "group_norm": lambda x, weight, bias, groups: functional.group_norm(x, groups, weight, bias),
}
INDEXED = ("linear", "conv", "max_pool", "avg_pool", "upsample", "index_select", "gather", "rope")
SEQUENCES = ("attention", "selective_scan", "gated_delta")
BUILT_IN = [
    name.removesuffix("_backward")
    for name in wick.__all__
    if name.endswith("_backward") and not name.startswith(INDEXED + SEQUENCES)
]


@pytest.fixture(scope="module")
def ops(tmp_path_factory):
    path = tmp_path_factory.mktemp("gradients") / "own.lua"
    path.write_text(TEMPLATES)
    return wick.compile(path)


def leaves(*shapes):
    torch.manual_seed(1)
    return [torch.randn(shape, dtype=torch.float64, requires_grad=True) for shape in shapes]


@pytest.mark.parametrize("name", BUILT_IN)
def test_a_built_in_matches_autograd(name):
    backward = getattr(wick, f"{name}_backward")
    inputs = leaves((5, 6, 6), (6,), (6,))[: len(backward._facts.outputs)]
    params = [2] if name == "group_norm" else []
    forward = RENAMED.get(name) or getattr(functional, name, None) or getattr(torch, name)
    result = forward(*inputs, *params)
    grad = torch.randn_like(result)
    found = backward(grad, *(x.detach() for x in inputs), *params)
    wanted = torch.autograd.grad(result, inputs, grad)
    for ours, theirs in zip(found if len(inputs) > 1 else [found], wanted, strict=True):
        is_defined = result.isfinite() if ours.shape == result.shape else theirs.isfinite()
        assert ours.shape == theirs.shape
        torch.testing.assert_close(ours[is_defined], theirs[is_defined], rtol=1e-9, atol=1e-12)


def test_a_polynomial(ops):
    x = torch.tensor([3.0, 1, 4], dtype=torch.float64)
    assert ops.poly_backward(1, x).tolist() == [11, 7, 13]


def test_the_side_not_taken_makes_no_nan(ops):
    x = torch.tensor([-1.0, 0, 1], dtype=torch.float64)
    assert ops.guarded_backward(1, x).tolist() == [1, 1, 0]
    assert ops.unit_backward(1, x * 0).tolist() == [0, 0, 0]


def test_a_gradient_for_each_row_is_counted_once(ops):
    mixed = wick.differentiable(ops.mixed, ops.mixed_backward)
    assert torch.autograd.gradcheck(mixed, leaves((3, 4)))
    x = torch.ones(3, 4, dtype=torch.float64)
    with refused("grad_middle has shape [3, 4], which does not broadcast to the result's [3, 1]"):
        ops.moments_backward(x, x, x)


def test_a_gradient_broadcasts_from_the_last_axis_beside_channels():
    grad, x, weight = (each.detach() for each in leaves((4,), (2, 4, 4), (4,)))
    torch.testing.assert_close(
        wick.group_norm_backward(grad, x, weight, weight, 2),
        wick.group_norm_backward(grad.expand(2, 4, 4), x, weight, weight, 2),
    )


@pytest.mark.parametrize("name", ["prod", "max", "var", "logsumexp"])
@pytest.mark.parametrize(("axis", "keepdims"), [(None, False), (1, False), ((0, 2), True)])
def test_a_reduction_matches_finite_differences(ops, name, axis, keepdims):
    op = wick.differentiable(getattr(ops, name), getattr(ops, f"{name}_backward"))
    assert torch.autograd.gradcheck(lambda x: op(x, axis, keepdims), leaves((2, 3, 4)))


def test_zeros_and_ties_in_reductions(ops):
    rows = torch.tensor([[2.0, 0, 3], [0, 3, 0], [3, 1, 3]], dtype=torch.float64)
    assert ops.prod_backward(1, rows, 1).tolist() == [[0, 6, 0], [0, 0, 0], [3, 9, 3]]
    assert ops.max_backward(1, rows, 1).tolist() == [[0, 0, 1], [0, 1, 0], [0.5, 0, 0.5]]


def rows_of(*rows):
    return torch.tensor(rows, dtype=torch.float64)


def test_logsumexp_at_infinities(ops):
    rows = rows_of([0, -inf, 0], [-inf, -inf, -inf], [inf, 1e308, inf], [1e308, -1e308, 0])
    found = ops.logsumexp_backward(1, rows, 1).tolist()
    assert found == [[0.5, 0, 0.5], [0, 0, 0], [0.5, 0, 0.5], [1, 0, 0]]


def test_prod_and_var_do_not_overflow_inside(ops):
    big, small = 2.0**800, 2.0**-800
    rows = rows_of([big, -big, small], [small, small, big], [inf, -2, 3], [0, inf, 3], [1, 2, 3])
    found = ops.prod_backward(1, rows, 1).tolist()
    assert found == [[-1, 1, -inf], [1, 1, 0], [-6, inf, -inf], [inf, 0, 0], [6, 3, 2]]
    found = ops.prod_backward(small, rows_of([small, big, big]), 1).tolist()
    assert found == [[big, small, small]]
    rows = rows_of([1.5e308, -1.5e308], [1.5e308, 1.5e308])
    assert ops.var_backward(1, rows, 1).tolist() == [[1.5e308, -1.5e308], [0, 0]]


def test_templates_that_call_norms_do_not_overflow_inside(ops):
    assert ops.running(rows_of([2.0**1023] * 2, [2.0**600, -(2.0**600)])).tolist() == [
        [2.0**1023] * 2,
        [1, 0],
    ]
    grad, x, residual, gate, weight = (each.detach() for each in leaves(*[(3, 5)] * 5))
    plain = ops.twice_backward(0 * grad, grad, x, residual, gate, weight, weight)
    big = 2.0**700
    far = ops.twice_backward(0 * grad, grad, x * big, residual / big, gate * big, weight, weight)
    torch.testing.assert_close(far[0] * big, plain[0])
    torch.testing.assert_close(far[3], plain[3])


def test_broadcast_operands_and_several_results(ops):
    dot = wick.differentiable(ops.dot, ops.dot_backward)
    moments = wick.differentiable(ops.moments, ops.moments_backward)
    assert torch.autograd.gradcheck(lambda a, b: dot(a, b, axis=0), leaves((3, 1, 4), (2, 4)))
    assert torch.autograd.gradcheck(moments, leaves((3, 4)))


def test_torch_compile_traces_through_it(ops):
    norm = wick.differentiable(wick.rms_norm)
    moments = wick.differentiable(ops.moments, ops.moments_backward)
    dot = wick.differentiable(ops.dot, ops.dot_backward)

    def loss(x, weight):
        centred, middle = moments(norm(x, weight, eps=0.5))
        return dot(centred * middle, weight, axis=1).square().sum()

    inputs = leaves((4, 6), (6,))
    compiled = torch.compile(loss, backend="aot_eager", fullgraph=True)
    torch.testing.assert_close(
        torch.autograd.grad(compiled(*inputs), inputs), torch.autograd.grad(loss(*inputs), inputs)
    )


def test_reverse_transforms_match_pytorch():
    norm, (x, weight) = wick.differentiable(wick.rms_norm), leaves((3, 6), (6,))
    for transform in (
        lambda f: torch.func.grad(lambda *inputs: f(*inputs).sin().sum(), (0, 1)),
        lambda f: torch.func.jacrev(f, (0, 1)),
        lambda f: torch.func.vmap(f, (0, None)),
        lambda f: torch.func.vmap(torch.func.grad(lambda *row: f(*row).sum(), 1), (0, None)),
    ):
        wanted = transform(RENAMED["rms_norm"])(x, weight)
        torch.testing.assert_close(transform(norm)(x, weight), wanted)


def with_dual(f, x):
    with torch.autograd.forward_ad.dual_level():
        return f(torch.autograd.forward_ad.make_dual(x, torch.ones_like(x)))


def with_jvp(f, x):
    return torch.func.jvp(f, (x,), (torch.ones_like(x),))


@pytest.mark.parametrize(
    "differentiate",
    [
        with_dual,
        with_jvp,
        lambda f, x: torch.func.jacfwd(f)(x),
        lambda f, x: torch.func.hessian(lambda x: f(x).sum())(x),
        lambda f, x: with_jvp(lambda grad: torch.func.vjp(f, x)[1](grad), x),
    ],
)
def test_forward_mode_is_refused(differentiate):
    with refused("has no forward-mode derivative"):
        differentiate(wick.differentiable(wick.sin), torch.ones(2))


def test_forward_mode_is_refused_when_compiled():
    sine = wick.differentiable(wick.sin)
    with refused("sin"):
        torch.compile(lambda x: with_jvp(sine, x), backend="aot_eager")(torch.ones(2))


def test_forward_mode_passes_by_a_constant():
    sine, x = wick.differentiable(wick.sin), torch.ones(2)
    torch.testing.assert_close(with_jvp(lambda y: y * sine(x), x)[1], x.sin())


@pytest.mark.parametrize(
    "differentiate",
    [
        lambda f, x: torch.autograd.functional.hessian(f, x),
        lambda f, x: torch.autograd.functional.jvp(f, x, x),
        lambda f, x: torch.func.jacrev(torch.func.grad(f))(x),
    ],
)
def test_a_second_derivative_is_refused(differentiate):
    sine = wick.differentiable(wick.sin)
    with refused("sin has no second derivative"):
        differentiate(lambda x: (sine(x) + x * x).sum(), torch.ones(2))


def test_a_parameter_cannot_be_learnt():
    with refused("slope gets no gradient"):
        wick.differentiable(wick.leaky_relu)(*leaves((2,), ()))


def test_a_backward_of_another_op_is_refused():
    with refused("cos_backward is not the backward of sin"):
        wick.differentiable(wick.sin, wick.cos_backward)


def test_the_example_learns():
    losses = runpy.run_path(str(ROOT / "examples/train.py"))["train"]()
    assert losses[-1] < losses[0] / 100
