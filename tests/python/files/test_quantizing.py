"""What `wick quantize` takes for a weight, which format it gives that, and what ggml reads."""

import ctypes
import os
import struct
from pathlib import Path

import gguf
import ml_dtypes
import numpy as np
import pytest
from safetensors.numpy import save_file

from support import command

IQ2 = gguf.GGMLQuantizationType.IQ2_XXS  # which Wick lacks


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def normal(*shape):
    return np.random.default_rng(0).standard_normal(shape, np.float32)


def read(path):
    return {each.name: each for each in gguf.GGUFReader(path).tensors}


def quantized(tensors, *flags):
    save_file(tensors, "in.safetensors")
    command("quantize", "in.safetensors", "out.gguf", *flags)
    return read("out.gguf")


def kinds(tensors):
    return {name: each.tensor_type.name.lower() for name, each in tensors.items()}


WEIGHTS = """w layers.0.q_proj.weight layers.0.attn.in_proj_weight rnn.weight_ih_l0 upscale.weight
    mask_decoder.fc.weight layers.0.experts.down_proj convnext.pwconv1.weight
    dense/kernel""".split()
OTHERS = """layers.0.q_proj.weight_scale layers.0.q_proj.SCB alone.weight_scale_inv gptq.scales
    gptq.table h.0.attn.bias causal_mask attentionMask rotary_emb.cos_cached freqs_cis
    pos_encoder.pe embeddings.position_embeddings.weight decoder.embed_positions.weight wpe.weight
    pos_embed layers.0.mlp.gate.weight layers.0.mixer.A_log layers.0.q_norm.weight
    dense/scale""".split()


def test_only_weights_are_quantized():
    tensors = {name: normal(2, 32) for name in WEIGHTS + OTHERS}
    tensors |= {"gptq.qweight": np.ones((2, 32), np.int32), "stem.conv.weight": normal(2, 3, 32)}
    tensors["causal_mask"] = np.triu(np.full((32, 32), -np.inf, np.float32), 1)
    found = quantized(tensors, "--format", "q4_0")
    assert {name for name, kind in kinds(found).items() if kind == "q4_0"} == set(WEIGHTS)
    for name in tensors.keys() - WEIGHTS:
        assert np.array_equal(found[name].data, tensors[name]), name


def test_an_fp8_weight_means_the_same_with_its_scales():
    codes = (100 * normal(128, 4096).clip(-4, 4)).astype(ml_dtypes.float8_e4m3fn)
    scales = np.exp(3 * normal(1, 32))
    tensors = {"up.weight": codes, "up.weight_scale_inv": scales}
    found = quantized(tensors, "--format", "q4_0", "--tensor", "up.*=q8_0")
    weight = gguf.dequantize(found["up.weight"].data, found["up.weight"].tensor_type)
    wanted = codes.astype(np.float32) * scales.repeat(128, 1)
    error = weight * found["up.weight_scale_inv"].data.repeat(128, 1) - wanted
    assert np.linalg.norm(error) < 0.006 * np.linalg.norm(wanted)
    assert np.array_equal(found["up.weight_scale_inv"].data, scales)
    named = quantized(tensors, "--format", "q4_0", "--tensor", "*scale_inv=q8_0")
    assert kinds(named)["up.weight_scale_inv"] == "q8_0"


@pytest.mark.parametrize(
    ("embedding", "output"),
    [
        ("token_embd", "output"),
        ("model.embed_tokens", "lm_head"),
        ("transformer.wte", "language_model.lm_head"),
    ],
)
@pytest.mark.parametrize(
    ("format", "width", "usual", "finer"),
    [
        ("q4_0", 256, "q4_0", "q6_k"),
        ("q4_0", 96, "q4_0", "q8_0"),
        ("q2_k", 96, "q4_0", "q8_0"),
        ("q4_k --fallback f16", 96, "f16", "f16"),
        ("q8_0", 256, "q8_0", "q8_0"),
        ("f16", 256, "f16", "f16"),
        ("q4_k", 50, "f32", "f32"),
    ],
)
def test_the_output_weight_is_finer(embedding, output, format, width, usual, finer):
    def formats(*names):
        tensors = {f"{name}.weight": normal(4, width) for name in names}
        return [kinds(quantized(tensors, "--format", *format.split()))[name] for name in tensors]

    assert formats(embedding, "blk.0.attn_output") == [finer, usual]
    assert formats(embedding, output) == [usual, finer]


def test_a_rule_overrides_that_and_requantizing_adds_no_error_to_it():
    tensors = {"output.weight": normal(4, 256), "up.weight": normal(2, 256)}
    before = quantized(tensors, "--format", "q8_0", "--tensor", "output.weight=q5_0")
    command("quantize", "out.gguf", "again.gguf", "--format", "q4_0")
    assert kinds(read("again.gguf")) == {"output.weight": "q5_0", "up.weight": "q4_0"}
    assert np.array_equal(read("again.gguf")["output.weight"].data, before["output.weight"].data)
    assert gguf.GGUFReader("again.gguf").fields["general.file_type"].contents() == 2


def with_unknown_types():
    """Gives the bytes of a tensor in a format that Wick lacks, and of one that GGUF lacks too."""
    blocks = np.random.default_rng(0).integers(256, size=(2, 2, 66), dtype=np.uint8)
    writer = gguf.GGUFWriter("in.gguf", "test")
    writer.add_file_type(19)
    writer.add_tensor("first.weight", normal(2, 32))
    writer.add_tensor("future.weight", blocks[0], raw_dtype=IQ2)
    writer.add_tensor("lacked.weight", blocks[1], raw_dtype=IQ2)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    retype("in.gguf", IQ2, 201)
    return blocks


def retype(path, old, new):
    before, after = (b"future.weight" + struct.pack("<I2QI", 2, 256, 2, n) for n in (old, new))
    assert before in Path(path).read_bytes()
    Path(path).write_bytes(Path(path).read_bytes().replace(before, after))


@pytest.mark.parametrize(
    ("flags", "first", "file_type"),
    [("--format keep", "f32", 19), ("--format q8_0 --tensor [fl][ua]*=keep", "q8_0", None)],
)
def test_a_type_that_wick_lacks_is_copied(flags, first, file_type):
    blocks = with_unknown_types()
    assert "type 201" in command("quantize", "in.gguf", "out.gguf", *flags.split())
    retype("out.gguf", 201, IQ2)
    found = read("out.gguf")
    assert list(kinds(found).values()) == [first, "iq2_xxs", "iq2_xxs"]
    assert np.array_equal([found["future.weight"].data, found["lacked.weight"].data], blocks)
    field = gguf.GGUFReader("out.gguf").get_field("general.file_type")
    assert (field and field.contents()) == file_type


def test_but_it_cannot_be_converted():
    with_unknown_types()
    assert "NAME=keep" in command("quantize", "in.gguf", "out.gguf", "--format", "f16", status=1)


@pytest.mark.parametrize(
    ("name", "shape", "metadata", "message"),
    [
        ("n" * 64, (2, 32), None, "has 64 bytes"),
        ("é" * 32, (32,), None, "has 64 bytes"),
        ("w", (1, 1, 1, 2, 32), None, "has 5 axes"),
        ("w", (2, 32), {"": "value"}, "an empty key"),
        ("w", (2, 32), {"general.alignment": "64"}, "must be a u32"),
    ],
)
def test_what_ggml_would_refuse_is_not_written(name, shape, metadata, message):
    save_file({name: normal(*shape)}, "in.safetensors", metadata)
    assert message in command("quantize", "in.safetensors", "o.gguf", "--format", "q4_0", status=1)
    assert os.listdir() == ["in.safetensors"]


class Options(ctypes.Structure):
    _fields_ = (("no_alloc", ctypes.c_bool), ("context", ctypes.POINTER(ctypes.c_void_p)))


@pytest.mark.skipif("WICK_GGML" not in os.environ, reason="WICK_GGML names no build of ggml")
@pytest.mark.parametrize("shape", [(), (0,), (0, 32), (2, 0), (2, 0, 3, 32), (2, 2, 2, 32)])
@pytest.mark.parametrize("dtype", [np.float32, bool])
def test_ggml_reads_what_is_at_its_limits(shape, dtype):
    ggml = ctypes.CDLL(str(Path(os.environ["WICK_GGML"], "libggml-base.so")))
    ggml.gguf_init_from_file.restype = ctypes.c_void_p
    quantized({"n" * 63: np.ones(shape, dtype), "": normal(3)}, "--format", "q4_0")
    assert ggml.gguf_init_from_file(b"out.gguf", Options(False, ctypes.pointer(ctypes.c_void_p())))
