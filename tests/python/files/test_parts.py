"""Files whose weights are in parts: wick.load, wick.save and the commands."""

import json
import os

import ml_dtypes
import numpy as np
import pytest
import torch

import checkpoints as made
import wick
from support import ROOT, command, refused

BIAS = np.float32([1, 2, 3])
KINDS = {
    "gptq": (made.gptq((32, 256), is_reordered=True), {"quant_method": "gptq", "bits": 4}),
    "gptq_v2": (made.gptq((32, 256), 3, version=2), {"checkpoint_format": "gptq_v2"}),
    "awq": (made.awq((32, 256)), None),
    "pack_quantized": (made.pack_quantized((9, 256), is_symmetric=False), None),
    "bnb_nf4": (made.bitsandbytes((9, 128), is_nested=True), {"quant_method": "bitsandbytes"}),
    "bnb_fp4": (made.bitsandbytes((9, 128), "fp4"), None),
    "scaled_fp8": (
        made.scaled_fp8((192, 256), dtype=ml_dtypes.float8_e8m0fnu),
        {"quant_method": "fp8", "weight_block_size": [128, 128]},
    ),
    "mxfp4_blocks": (made.mxfp4((2, 9, 64)), {"quant_method": "mxfp4"}),
    "mxfp4_packed": (made.mxfp4((9, 64), is_blocked=False), None),
}
GPTQ, GPTQ_VALUES = KINDS["gptq"][0]


def model(folder, parts, config=None, name="model.safetensors", **more):
    tensors = {("up" if key[0] == "_" else "up.") + key: x for key, x in parts.items()}
    wick.save(folder / name, tensors | {"up.bias": BIAS}, **more)
    if config:
        (folder / "config.json").write_text(json.dumps({"quantization_config": config}))
    return folder / name


def assert_holds(q, values):
    assert isinstance(q, wick.Quantized)
    assert np.array_equal(wick.dequantize(q), values)


@pytest.mark.parametrize("library", ["numpy", "torch"])
@pytest.mark.parametrize("kind", KINDS)
def test_a_weight_arrives_as_one_object_and_is_saved_as_its_parts(tmp_path, kind, library):
    (parts, values), config = KINDS[kind]
    name = "up" if kind == "mxfp4_blocks" else "up.weight"
    path = model(tmp_path, parts, config)
    file = wick.load(tmp_path, library)
    assert list(file) == [name, "up.bias"]
    assert file.describe(name) == (file[name].format, values.shape, file[name].nbytes, None)
    assert_holds(file[name], values)
    assert len(file.stored) == len(wick.load(path, join=False)) == len(parts) + 1
    assert f"{name}  (joined from {kind})" in command("inspect", path, "--join", "all")

    (other := tmp_path / "with_no_config").mkdir()
    wick.save(other / "x.safetensors", {f"deep.{name}": file[name]})
    saved = wick.load(other)
    assert_holds(saved[f"deep.{name}"], values)
    for key, x in wick.load(path, join=False).items():
        assert key == "up.bias" or saved.stored[f"deep.{key}"].tobytes() == x.tobytes()


def test_parts_may_be_in_any_container(tmp_path):
    index = model(tmp_path, GPTQ, {"bits": 4}, "model.safetensors.index.json", shard_bytes=100)
    tensors = {f"up.{key}": torch.tensor(x.T.copy()).t() for key, x in GPTQ.items()}
    torch.save(tensors, tmp_path / "model.pt")
    np.savez_compressed(tmp_path / "model.npz", **tensors)
    for path in (index, tmp_path / "model.pt", tmp_path / "model.npz"):
        assert_holds(wick.load(path)["up.weight"], GPTQ_VALUES)


def test_a_joined_weight_lasts_as_long_as_any_view(tmp_path):
    file = wick.load(model(tmp_path, GPTQ), join="gptq")
    first, rows = file["up.weight"], file["up.weight"][3:9]
    assert np.shares_memory(first.data, rows.data)
    del first, file
    assert_holds(rows, GPTQ_VALUES[3:9])


@pytest.mark.parametrize("bits", [2, 3, 4, 8])
def test_gptq_with_no_config_is_the_first_version_unless_its_zeros_deny_it(tmp_path, bits):
    parts, values = made.gptq((32, 256), bits)
    assert_holds(wick.load(model(tmp_path, parts))["up.weight"], values)
    parts["qzeros"] = made.packed(np.full((2, 32), 1 << bits - 1), bits)
    with refused("may be gptq or gptq_v2, and no config beside the file says which"):
        wick.load(model(tmp_path, parts))["up.weight"]


def test_a_broken_or_contrary_config_leaves_the_version_of_gptq_open(tmp_path):
    path, config = model(tmp_path, GPTQ), tmp_path / "quantize_config.json"
    config.write_text('{"bits": 4')
    with refused("may be gptq or gptq_v2, and no config beside the file says which"):
        wick.load(path)["up.weight"]
    assert wick.load(path)["up.qweight"].shape == (32, 32)
    config.write_text('{"checkpoint_format": "gptq_v2"}')
    assert_holds(wick.load(path, join="gptq")["up.weight"], GPTQ_VALUES)
    model(tmp_path, GPTQ, {"checkpoint_format": "gptq"})
    assert (
        "checkpoint_format is 'gptq' and 'gptq_v2'" in wick.load(path).describe("up.weight").problem
    )
    config.unlink()
    os.mkfifo(config)
    assert "no config" in wick.load(path).describe("up.weight").problem


@pytest.mark.parametrize(
    ("kind", "config"),
    [("awq", {"quant_method": "awq", "version": "gemv"}), ("gptq", {"quant_method": "auto-round"})],
)
def test_a_layout_that_only_the_config_tells_apart_is_refused(tmp_path, kind, config):
    with refused(f"is '{[*config.values()][-1]}', not"):
        wick.load(model(tmp_path, KINDS[kind][0][0], config))["up.weight"]


def test_a_layer_may_differ_from_its_config(tmp_path):
    parts, values = made.gptq((32, 256), bits=8, group=32)
    path = model(tmp_path, parts, {"quant_method": "gptq", "bits": 4, "group_size": 128})
    assert_holds(wick.load(path)["up.weight"], values)


NF4, STATE = KINDS["bnb_nf4"][0][0], "weight.quant_state.bitsandbytes__nf4"
DAMAGED = [
    ({**GPTQ, "qzeros": None}, "as gptq: it needs the tensor qzeros"),
    ({**GPTQ, "scales": GPTQ["scales"][:, 1:]}, "scales is [2, 31], which does not suit"),
    ({**GPTQ, "g_idx": GPTQ["g_idx"] + 1}, "is 2, but scales has 2 groups"),
    ({**NF4, STATE: None}, f"it needs the tensor {STATE}"),
    ({**NF4, STATE: NF4[STATE][:-1]}, "is not valid JSON"),
    ({**NF4, STATE: np.frombuffer(b'{"shape": "wide"}', np.uint8)}, "shape must be a list"),
]


@pytest.mark.parametrize(("parts", "message"), DAMAGED, ids=range(len(DAMAGED)))
def test_damaged_parts_spoil_only_their_weight(tmp_path, parts, message):
    parts = {name: x for name, x in parts.items() if x is not None}
    file = wick.load(model(tmp_path, parts, {"quant_method": "gptq"}))
    with pytest.raises(wick.Error, match=r"tensor 'up\.weight' has parts that cannot") as raised:
        file["up.weight"]
    assert message in str(raised.value)
    assert np.array_equal(file["up.bias"], BIAS)


def test_other_tensors_are_not_taken_for_parts(tmp_path):
    tensors = {f"a.{name}": x for name, x in GPTQ.items()} | {"a.weight": BIAS}
    tensors |= {"b.weight": BIAS, "b.weight_scale": BIAS, "c.qweight": GPTQ["qweight"]}
    wick.save(path := tmp_path / "x.safetensors", tensors)
    file = wick.load(path, join="gptq")
    assert {name: type(x) for name, x in file.items()} == dict.fromkeys(tensors, np.ndarray)


def test_what_cannot_be_saved_as_its_parts_is_refused(tmp_path):
    q = wick.load(model(tmp_path, made.awq((32, 256))[0]), "torch")["up.weight"]
    with refused("its name must end in .weight"):
        wick.save(tmp_path / "x.safetensors", {"up": q})
    for name, x in [("x.safetensors", q[:8]), ("x.gguf", q), ("x.npz", q)]:
        with refused("is u4_g128, which files hold only as a checkpoint's parts"):
            wick.save(tmp_path / name, {"up.weight": x})
    q.data[0, 9] += 1
    with refused("has changed since it was joined"):
        wick.save(tmp_path / "x.safetensors", {"up.weight": q})


def run_on(tensor, folder, *flags):
    command("run", "cast", f"{tensor}@f32", "dtype=f32", "-o", folder / "y.npy", *flags)
    return np.load(folder / "y.npy")


def test_commands_join_what_hides_no_stored_tensor_unless_told(tmp_path):
    path = model(tmp_path, GPTQ)
    assert np.array_equal(run_on(f"{path}:up.weight", tmp_path, "--join", "gptq"), GPTQ_VALUES)
    model(tmp_path, GPTQ, {"quant_method": "gptq"})
    assert np.array_equal(run_on(f"{path}:up.weight", tmp_path), GPTQ_VALUES)
    assert np.array_equal(run_on(f"{path}:up.g_idx", tmp_path), GPTQ["g_idx"])
    assert "qweight" not in command("inspect", path)
    assert "qweight" in command("inspect", path, "--join", "none")
    parts, values = made.scaled_fp8((8, 128))
    model(tmp_path, parts)
    assert np.array_equal(run_on(f"{path}:up.weight", tmp_path), np.float32(parts["weight"]))
    assert np.array_equal(run_on(f"{path}:up.weight", tmp_path, "--join", "all"), values)


def test_quantize_requantizes_joined_weights_or_keeps_their_values(tmp_path):
    path, output = model(tmp_path, GPTQ), tmp_path / "x.gguf"
    command("quantize", path, output, "--format", "q4_1", "--join", "gptq")
    file = wick.load(output)
    assert list(file) == ["up.weight", "up.bias"]
    assert file["up.weight"].tobytes() == wick.quantize(GPTQ_VALUES, "q4_1").tobytes()
    command("quantize", path, output, "--format", "keep", "--join", "gptq")
    assert np.array_equal(wick.load(output)["up.weight"], GPTQ_VALUES)


def test_a_module_may_have_nothing_but_a_checkpoint(tmp_path):
    text = (ROOT / "docs/checkpoints.md").read_text().partition("```lua")[2].partition("```")[0]
    (template := tmp_path / "own.lua").write_text(text)
    parts, values = made.awq((32, 128))
    parts["steps"] = parts.pop("scales")
    path = model(tmp_path, parts, {"quant_method": "my_awq"})
    file = wick.load(path, module=wick.compile(template))
    assert_holds(file["up.weight"], values)
    wick.save(path, file)
    assert "(joined from my_awq)" in command("inspect", path, template)
    assert "my_awq: a checkpoint of qweight, steps, qzeros" in command("list", template)


def test_quantize_refuses_a_format_that_gguf_lacks(tmp_path):
    wick.save(path := tmp_path / "x.safetensors", {"w": GPTQ_VALUES})
    said = command("quantize", path, tmp_path / "x.gguf", "--format", "nf4", status=1)
    assert "is nf4, which files hold only as a checkpoint's parts" in said
