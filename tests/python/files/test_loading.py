"""wick.load and wick.save, beside NumPy, safetensors and gguf."""

import gc
import io
import os
import signal
import threading

import gguf
import ml_dtypes
import numpy as np
import pytest
import safetensors.torch
import torch
from safetensors.numpy import load_file, save_file
from test_reading import DTYPES, PLAIN, assert_same, safetensors_bytes

import wick
from support import command, refused, run_python

SMALL_FLOATS = [ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2]
WEIGHT = np.linspace(-1, 1, 3 * 64, dtype=np.float32).reshape(3, 64)
OWN_FORMAT = """own = format {
  block = 32, zero = 8, gguf = 200,
  layout = { { "d", f32 }, { "qs", u8, 16 } },
  code = function(b, i) return bits(b.qs[i // 2], i % 2 * 4, 4) end,
  scale = function(b) return b.d end,
}"""


def is_mapped(path):
    with open("/proc/self/maps") as maps:
        return str(path) in maps.read()


def test_arrays_view_the_file_and_keep_it_open(tmp_path):
    save_file({"a": PLAIN, "b": PLAIN[0]}, path := tmp_path / "x.safetensors", {"k": "v"})
    file = wick.load(path)
    assert (list(file), file.type, file.metadata) == (["a", "b"], "safetensors", {"k": "v"})
    assert file.describe("b") == ("f32", (3, 4), 48, None)
    a = file["a"]
    assert np.shares_memory(a, file["a"])
    assert not a.flags.writeable
    del file
    gc.collect()
    assert is_mapped(path)
    assert_same(a, PLAIN)
    del a
    assert not is_mapped(path)


@pytest.mark.parametrize("ending", ["safetensors", "npz", "safetensors.index.json"])
def test_every_dtype_and_layout_comes_back(tmp_path, ending):
    arrays = {dtype: abs(PLAIN).astype(dtype) for dtype in DTYPES}
    arrays |= {"turned": PLAIN.T[::-1], "swapped": PLAIN.astype(">f4"), "empty": PLAIN[:, :0]}
    arrays |= {"scalar": np.float32(2), "größe": np.broadcast_to(PLAIN[0, 0], (2, 4))}
    if ending != "npz":
        arrays |= {dtype.__name__: PLAIN.astype(dtype) for dtype in SMALL_FLOATS}
    wick.save(path := tmp_path / f"x.{ending}", arrays, shard_bytes=500)
    assert (len(list(tmp_path.iterdir())) > 2) == ending.endswith("json")
    file = wick.load(path)
    assert set(file) == set(arrays)
    for name, array in arrays.items():
        assert_same(file[name], array)


def test_one_array_is_an_npy_file(tmp_path):
    wick.save(tmp_path / "x.npy", PLAIN)
    assert_same(np.load(tmp_path / "x.npy"), PLAIN)
    np.save(tmp_path / "x.npy", np.asfortranarray(PLAIN))
    assert_same(wick.load(tmp_path / "x.npy")["array"], PLAIN)


def test_torch_tensors_go_both_ways(tmp_path):
    layer = torch.nn.Linear(4, 3).bfloat16()
    wick.save(path := tmp_path / "x.safetensors", dict(layer.named_parameters()))
    assert torch.equal(safetensors.torch.load_file(path)["weight"], layer.weight)
    weight = wick.load(path, "torch")["weight"]
    assert torch.equal(weight, layer.weight)
    weight.zero_()
    assert not weight.any()
    assert torch.equal(wick.load(path, "torch")["weight"], layer.weight)


def test_a_file_is_saved_over_itself(tmp_path):
    wick.save(path := tmp_path / "x.safetensors", {"a": PLAIN, "b": -PLAIN}, {"k": "v"})
    old = wick.load(path)
    wick.save(path, old)
    assert wick.load(path).metadata == {"k": "v"}
    wick.save(path, {"a": old["b"], "b": old["a"].T})
    assert_same(old["a"], PLAIN)
    assert_same(load_file(path)["a"], -PLAIN)
    assert_same(load_file(path)["b"], PLAIN.T)


def test_gguf_holds_quantized_weights_and_typed_metadata(tmp_path):
    weight = wick.quantize(WEIGHT, "q8_0")
    given = {"name": "x", "words": ["a", "\udcff"], "count": 3, "low": -3, "large": 1 << 40}
    given |= {"eps": 0.5, "flag": True, "ids": [1, 2], "byte": np.uint8(7), "v": np.ones(2)}
    wick.save(path := tmp_path / "x.gguf", {"w": weight, "half": weight[:, :][::2]}, given)
    reader = gguf.GGUFReader(path)
    assert [reader.fields[key].types[-1].name for key in given] == (
        "STRING STRING UINT32 INT32 INT64 FLOAT32 BOOL INT32 UINT8 FLOAT64".split()
    )
    assert reader.tensors[0].data.tobytes() == weight.tobytes()
    file = wick.load(path)
    assert all(np.array_equal(file.metadata[key], value) for key, value in given.items())
    assert (file["w"].format, file["w"].shape) == ("q8_0", (3, 64))
    assert_same(wick.dequantize(file["half"]), wick.dequantize(weight)[::2])
    assert wick.load(path, "torch")["w"].tobytes() == file.codes("w").tobytes() == weight.tobytes()
    wick.save(tmp_path / "y.gguf", file)
    assert (tmp_path / "y.gguf").read_bytes() == path.read_bytes()


def test_a_format_of_ones_own_loads_with_its_module(tmp_path):
    (source := tmp_path / "own.lua").write_text(OWN_FORMAT)
    module = wick.compile(source)
    weight = wick.quantize(WEIGHT, module.own)
    wick.save(path := tmp_path / "x.gguf", {"w": weight})
    with refused("'w'", "200"):
        wick.load(path)["w"]
    loaded = wick.load(path, module=module)["w"]
    assert loaded.format is module.own
    assert loaded.tobytes() == weight.tobytes()


def test_only_a_tensor_of_an_unknown_type_is_refused(tmp_path):
    header = {
        "odd": {"dtype": "C64", "shape": [1], "data_offsets": [0, 8]},
        "ragged": {"dtype": "F4", "shape": [8, 1], "data_offsets": [8, 12]},
        "x": {"dtype": "F32", "shape": [2, 3, 4], "data_offsets": [12, 108]},
    }
    (path := tmp_path / "x").write_bytes(safetensors_bytes(header, bytes(12) + PLAIN.tobytes()))
    file = wick.load(path)
    assert_same(file["x"], PLAIN)
    assert "odd" in file
    assert file.describe("odd")[:3] == ("C64", (1,), 8)
    with refused("'odd'", "C64"):
        file["odd"]
    with refused("'ragged'", "not whole bytes"):
        file["ragged"]
    assert file.get("y") is None
    with refused("no tensor 'y'"):
        file["y"]


@pytest.mark.parametrize(
    ("dtype", "torch_dtype"),
    [
        (ml_dtypes.float8_e8m0fnu, torch.float8_e8m0fnu),
        (ml_dtypes.float4_e2m1fn, torch.float4_e2m1fn_x2),
    ],
)
def test_microscaling_floats(tmp_path, dtype, torch_dtype):
    codes = np.arange(256, dtype=np.uint8).reshape(8, 32)
    is_pair = dtype is ml_dtypes.float4_e2m1fn
    spread = np.stack([codes & 15, codes >> 4], -1).reshape(8, 64) if is_pair else codes
    values = spread.view(dtype).astype(np.float32)
    path = tmp_path / "x.safetensors"
    safetensors.torch.save_file({"x": torch.tensor(codes).view(torch_dtype)}, path)
    file = wick.load(path)
    assert (file["x"].dtype, file.describe("x").shape) == (dtype, values.shape)
    assert file["x"].astype(np.float32).tobytes() == values.tobytes()
    assert_same(file.codes("x"), codes)
    command("run", "cast", path, "dtype=f32", "-o", tmp_path / "y.npy")
    assert np.load(tmp_path / "y.npy").tobytes() == values.tobytes()
    for library in ("numpy", "torch"):
        wick.save(tmp_path / "y.safetensors", wick.load(path, library))
        again = safetensors.torch.load_file(tmp_path / "y.safetensors")["x"]
        assert again.dtype == torch_dtype
        assert_same(again.view(torch.uint8).numpy(), codes)
    with refused("'x'", "only .safetensors"):
        wick.save(tmp_path / "y.npz", file)


@pytest.mark.parametrize("dtype", SMALL_FLOATS)
def test_raw_elements_are_read_on_request(tmp_path, dtype):
    np.save(path := tmp_path / "x.npy", PLAIN.astype(dtype))
    np.savez(tmp_path / "x.npz", x=PLAIN.astype(dtype), plain=PLAIN)
    for raw in (None, "f32"):
        with refused("raw elements", "raw="):
            wick.load(path, raw=raw)
    assert_same(wick.load(path, raw=dtype)["array"], PLAIN.astype(dtype))
    assert_same(wick.load(tmp_path / "x.npz", raw=dtype)["x"], PLAIN.astype(dtype))
    assert_same(wick.load(tmp_path / "x.npz", raw=dtype)["plain"], PLAIN)


BAD_SAVES = {
    "name that ends in": lambda: ("x.txt", {"a": PLAIN}),
    "only .gguf": lambda: ("x.safetensors", {"a": PLAIN, "w": wick.quantize(WEIGHT, "q8_0")}),
    "b must be an array": lambda: ("x.safetensors", {"a": PLAIN, "b": [1]}),
    "not Packed": lambda: ("x.gguf", {"w": wick.pack(WEIGHT)}),
    "b is complex64": lambda: ("x.safetensors", {"b": PLAIN.astype(np.complex64)}),
    "device meta": lambda: ("x.safetensors", {"b": torch.empty(2, device="meta")}),
    "name must be a string": lambda: ("x.safetensors", {1: PLAIN}),
    "no zero byte": lambda: ("x.safetensors", {"a\0b": PLAIN}),
    "even length": lambda: ("x.safetensors", {"a": np.zeros(3, ml_dtypes.float4_e2m1fn)}),
    "cannot hold the metadata 'k'": lambda: ("x.safetensors", {}, {"k": 1}),
    "'k' must be a string, a number": lambda: ("x.gguf", {}, {"k": [1, "a"]}),
    "'n' must be a string, a number": lambda: ("x.gguf", {}, {"n": None}),
}


@pytest.mark.parametrize("cause", BAD_SAVES)
def test_a_failed_save_leaves_the_old_file(tmp_path, cause):
    name, *contents = BAD_SAVES[cause]()
    (path := tmp_path / name).write_bytes(b"old")
    with refused(cause):
        wick.save(path, *contents)
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_bytes() == b"old"


def test_an_interrupt_stops_a_save(tmp_path, request):
    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # it may be ignored
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    os.mkfifo(path := tmp_path / "x.safetensors")
    array, received = np.zeros(1 << 20, np.uint8), io.BytesIO()

    def interrupt_and_drain():
        with open(path, "rb") as pipe:
            signal.raise_signal(signal.SIGINT)
            received.write(pipe.read())

    (reader := threading.Thread(target=interrupt_and_drain, daemon=True)).start()
    with pytest.raises(KeyboardInterrupt):
        wick.save(path, {"a": array, "b": array})
    reader.join()
    assert received.tell() < 2 * array.size


def test_bad_arguments_to_load(tmp_path):
    with refused("nowhere", "No such file"):
        wick.load(tmp_path / "nowhere")
    with refused("not a path"):
        wick.load(3)
    with refused("'jax'"):
        wick.load(tmp_path, "jax")
    with refused("bf17"):
        wick.load(tmp_path, raw="bf17")


def test_the_file_library_is_loaded_only_when_needed():
    code = """if 1:
        import sys, wick
        print("libzip" in open("/proc/self/maps").read())
        sys.modules["wick._files_core"] = None  # as in a build that lacks it
        try:
            wick.load("x.npy")
        except wick.Error as error:
            print(error)"""
    assert run_python(code).startswith("False\nload: this Wick was built without tensor files")
