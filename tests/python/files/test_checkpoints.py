"""What torch.save writes, and pickles that it would never write."""

import argparse
import collections
import io
import json
import os
import pickle
import struct
import zipfile

import numpy as np
import pytest
import torch
from test_reading import zipped

import wick
from support import command, refused

BASE = torch.arange(48.0).reshape(2, 4, 6) - 5
DTYPES = """bool uint8 int8 uint16 int16 uint32 int32 uint64 int64 float16 bfloat16 float32 float64
    float8_e4m3fn float8_e5m2 float8_e8m0fnu float4_e2m1fn_x2""".split()
LEGACY = {"_use_new_zipfile_serialization": False}
VIEWS = {
    "whole": BASE,
    "tied": BASE,
    "turned": BASE.permute(2, 0, 1),
    "part": BASE[1, 1:, ::2],
    "repeated": BASE[0, 1].expand(3, 6),
    "scalar": BASE[1, 3, 5],
    "empty": BASE[:, :0],
    "nothing": torch.empty(0),
    "half": BASE.half().mT[1],
}


def saved(contents, **options):
    torch.save(contents, stream := io.BytesIO(), **options)
    return stream.getvalue()


@pytest.fixture
def load(tmp_path):
    def load_bytes(content, library="torch"):
        (path := tmp_path / f"{len(os.listdir(tmp_path))}.pt").write_bytes(content)
        return wick.load(path, library)

    return load_bytes


def assert_same(found, wanted):
    assert list(found) == list(wanted)
    for name, x in wanted.items():
        assert (found[name].dtype, found[name].shape) == (x.dtype, x.shape)
        assert bytes_of(found[name]) == bytes_of(x)


def bytes_of(x):
    bits = x.detach().view(getattr(torch, f"int{8 * x.itemsize}"))
    return bits.numpy().tobytes()


def rezipped(content, change=lambda name, data: data, **options):
    stream = io.BytesIO()
    with (
        zipfile.ZipFile(io.BytesIO(content)) as old,
        zipfile.ZipFile(stream, "w", **options) as new,
    ):
        for name in old.namelist():
            if (data := change(name.partition("/")[2], old.read(name))) is not None:
                new.writestr(name, data)
    return stream.getvalue()


@pytest.mark.parametrize("options", [{}, LEGACY], ids=["zip", "legacy"])
@pytest.mark.parametrize("protocol", [2, 3, 4, 5])
def test_views_dtypes_and_plain_values(load, protocol, options):
    raw = torch.arange(96, dtype=torch.uint8).reshape(2, 48)
    typed = {name: (raw % 2 if name == "bool" else raw + 0) for name in DTYPES}
    tensors = VIEWS | {name: x.view(getattr(torch, name))[:, 1:] for name, x in typed.items()}
    plain = {"epoch": 70000, "low": -(1 << 40), "rate": 0.1, "done": False, "name": "größe"}
    plain |= {"betas": [0.9, 0.99], "words": ["a", ""], "small": [-1, 255, 256]}
    others = {"size": BASE.shape, "dtype": torch.half, "device": torch.device("cuda", 1)}
    others |= {"set": {3}, "bytes": b"a\xff", "counts": collections.Counter([5, 5]), "b": b""}
    others |= {"mixed": (1, "a", None, [2.5]), "none": None, "huge": 1 << 70, "no": []}
    file = load(saved(tensors | plain | others, pickle_protocol=protocol, **options))
    assert file.type == "pt"
    assert_same(file, tensors)
    plain |= {"size": [2, 4, 6], "dtype": "float16", "device": "cuda:1", "set": [3], "b": ""}
    plain |= {"bytes": "a\udcff", "counts.5": 2, "mixed.0": 1, "mixed.1": "a", "mixed.3": [2.5]}
    assert file.metadata == plain


def test_storages_are_mapped_and_stay_shared(load):
    file = load(saved(VIEWS), "numpy")
    assert np.shares_memory(file["whole"], file["part"])
    assert file["turned"].strides == (4, 96, 24)


def test_a_training_checkpoint(load):
    net = torch.nn.Sequential(torch.nn.Conv2d(2, 3, 2), torch.nn.BatchNorm2d(3))
    net.to(memory_format=torch.channels_last)
    optimizer = {  # as AdamW has it, which takes seconds to import
        "state": {index: {"step": torch.tensor(1.0), "exp_avg": BASE + index} for index in (0, 1)},
        "param_groups": [{"betas": (0.9, 0.999), "fused": None, "params": [0, 1]}],
    }
    net[0].bias.note = "an attribute"
    state = {"model": net.state_dict(), "optimizer": optimizer}
    extra = [net[0].weight, net[0].bias, torch.nn.Buffer(BASE)]
    file = load(saved(state | {"extra": extra}))
    wanted = {f"model.{name}": x for name, x in state["model"].items()}
    for index, moments in state["optimizer"]["state"].items():
        wanted |= {f"optimizer.state.{index}.{name}": x for name, x in moments.items()}
    assert_same(file, wanted | {f"extra.{index}": x for index, x in enumerate(extra)})
    assert file.metadata["optimizer.param_groups.0.betas"] == [0.9, 0.999]


def test_the_commands_read_them(tmp_path):
    torch.save(BASE.mT, tmp_path / "größe.pth")
    command("run", "neg", tmp_path / "größe.pth", "-o", tmp_path / "y.npy")
    assert np.array_equal(np.load(tmp_path / "y.npy"), -BASE.mT)
    weight = torch.linspace(-1, 1, 256).reshape(64, 4).T
    tensors = {"fc.weight": weight, "row.weight": weight[:1].expand(2, 64), "fc.bias": weight[:, 1]}
    torch.save(tensors | {"epoch": 3}, path := tmp_path / "x.pt")
    assert "pt: 3 tensors" in command("inspect", path)
    assert "epoch = 3" in command("inspect", path)
    command("quantize", path, tmp_path / "x.gguf", "--format", "q8_0")
    file = wick.load(tmp_path / "x.gguf")
    assert np.array_equal(file["fc.bias"], tensors["fc.bias"])
    for name in ("fc.weight", "row.weight"):
        assert file[name].tobytes() == wick.quantize(tensors[name], "q8_0").tobytes()


def test_shards_load_by_their_index_or_their_folder(tmp_path):
    tensors = {"a": BASE, "b": -BASE, "c": BASE.mT}
    shards = {name: f"pytorch_model-{name}.bin" for name in tensors}
    for name, shard in shards.items():
        content = saved({name: tensors[name]}, **(LEGACY if name == "b" else {}))
        deflated = name == "a" and rezipped(content, compression=zipfile.ZIP_DEFLATED)
        (tmp_path / shard).write_bytes(deflated or content)
    index = tmp_path / "pytorch_model.bin.index.json"
    index.write_text(json.dumps({"weight_map": shards}))
    torch.save({}, tmp_path / "optimizer.pt")
    for path in (index, tmp_path):
        assert_same(wick.load(path, "torch"), tensors)
    index.unlink()
    torch.save(tensors, tmp_path / "pytorch_model.bin")
    assert_same(wick.load(tmp_path, "torch"), tensors)


def test_archives_that_were_zipped_again(load, monkeypatch):
    content = saved(VIEWS)
    assert_same(load(rezipped(content)), VIEWS)  # which misaligns them
    assert_same(load(rezipped(content, compression=zipfile.ZIP_DEFLATED)), VIEWS)
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 1)
    large = rezipped(content)
    assert b"PK\6\6" in large
    assert_same(load(large), VIEWS)


def test_big_endian(load):
    def swap(name, data):
        if name == "data/0":
            return np.frombuffer(data, np.float32).byteswap().tobytes()
        return b"big" if name == "byteorder" else data

    tensors = {"whole": BASE, "part": BASE[1, 1:, ::2]}
    assert_same(load(rezipped(saved(tensors), swap)), tensors)


def test_only_a_tensor_that_wick_cannot_hold_is_refused(load):
    odd = {
        "complex64": torch.ones(2, dtype=torch.complex64),
        "negative bit": torch.ones(2, dtype=torch.complex64).conj().imag,
        "9 axes": torch.ones([1] * 9),
        "repeats its elements": torch.ones(1).expand(1 << 40),
    }
    file = load(saved({str(index): x for index, x in enumerate(odd.values())} | {"x": BASE}))
    assert torch.equal(file["x"], BASE)
    for index, cause in enumerate(odd):
        with refused(f"'{index}'", cause):
            file[str(index)]


class Call:
    def __init__(self, function, *arguments):
        self.reduced = function, arguments

    def __reduce__(self):
        return self.reduced


@pytest.mark.parametrize("options", [{}, LEGACY, {"pickle_protocol": 4}])
def test_nothing_is_run(load, tmp_path, options):
    with refused("names posix.mkdir"):
        load(saved({"x": BASE, "y": Call(os.mkdir, str(tmp_path / "made"))}, **options))
    assert not (tmp_path / "made").exists()


def rebuilt(offset, shape, strides):
    storage = BASE.__reduce_ex__(2)[1][0]
    return saved(Call(torch._utils._rebuild_tensor_v2, storage, offset, shape, strides, False, {}))


def nested(depth, copies):
    inner = [BASE]
    for _ in range(depth - 1):
        inner = [inner] * copies
    return inner


def cycle():
    inner = [BASE.shape]
    inner.append(inner)
    return inner


def scripted():
    with zipfile.ZipFile(stream := io.BytesIO(zipped("x/data.pkl", b"")), "a") as archive:
        archive.writestr("x/constants.pkl", b"")
    return stream.getvalue()


def pickled(opcodes):
    return zipped("x/data.pkl", b"\x80\2" + opcodes + b".")


BAD_FILES = {
    "torch.nn.modules.linear.Linear": lambda: saved(torch.nn.Linear(1, 1)),
    "argparse.Namespace": lambda: saved({"args": argparse.Namespace()}),
    "_rebuild_sparse_tensor": lambda: saved(BASE.to_sparse()),
    "multiarray.scalar": lambda: saved(np.float64(1)),
    "TorchScript": scripted,
    "bare storage": lambda: saved([BASE.untyped_storage()]),
    "opcode INT": lambda: saved(BASE, pickle_protocol=1),
    "opcode INST": lambda: pickled(b"(ios\ngetpid\n"),
    "opcode NEWOBJ": lambda: pickled(b"ctorch\nTensor\n)\x81"),
    "opcode BUILD": lambda: pickled(b"]}b"),
    "no function for": lambda: pickled(b"ctorch\nTensor\n)R"),
    "Size has the wrong arguments": lambda: pickled(b"ctorch\nSize\n)R"),
    "0xff is no opcode": lambda: pickled(b"\xff"),
    "protocol 6": lambda: pickled(b"\x80\6"),
    "lacks its operands": lambda: pickled(b"N(\x86"),
    "has not kept": lambda: pickled(b"h\5"),
    "runs past the end": lambda: pickled(b"X\xff\xff\xff\x7f"),
    "not a storage": lambda: pickled(b"NQ"),
    "not one of torch.save's": lambda: pickle.dumps({}),
    "the 192 bytes of its storage": lambda: rebuilt(1, (48,), (1,)),
    "does not lie within": lambda: rebuilt(0, (3, 3), (1 << 62, 1 << 62)),
    "not lie within the": lambda: rebuilt(-1, (1,), (1,)),
    "valid shape or strides": lambda: rebuilt(5, (2,), (-1,)),
    "too large": lambda: rebuilt(0, (1 << 62, 4), (0, 0)),
    "'data/0': the archive lacks it": lambda: rezipped(
        saved(BASE), lambda name, data: None if name == "data/0" else data
    ),
    "ends in the storage": lambda: saved(BASE, **LEGACY)[:-1],
    "zip directory is missing": lambda: saved(BASE)[:-200],
    "two tensors are named 'a.b'": lambda: saved({"a.b": BASE, "a": {"b": BASE}}),
    "more than 64 deep": lambda: saved(nested(65, 1)),
    "holds itself": lambda: saved(cycle()),
    "limit of 1024 bytes": lambda: saved({"a" * 1000: {"b" * 24: BASE}}),
    "256 times its size": lambda: saved(nested(60, 2)),
    "times its size, which": lambda: saved(["a" * 10000] * 10000),
    "stands for more": lambda: pickled(b"Nr" + struct.pack("<I", 1 << 31)),
}


@pytest.mark.parametrize("cause", BAD_FILES)
def test_a_bad_checkpoint_gets_its_cause(load, cause):
    content = BAD_FILES[cause]()
    with refused(".pt: ", cause):
        load(content)


def test_what_is_just_within_the_limits(load):
    assert list(load(saved(nested(64, 1)))) == [".".join("0" * 64)]
    assert list(load(saved({"a" * 1000: {"b" * 23: BASE}}))) == ["a" * 1000 + "." + "b" * 23]
    assert len(load(saved(nested(2, 500)))) == 500
