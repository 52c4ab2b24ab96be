"""What `wick quantize` takes for a weight, which format it gives that, and what ggml reads."""

import ctypes
import json
import os
import struct
from pathlib import Path

import gguf
import ml_dtypes
import numpy as np
import pytest
from safetensors.numpy import save_file

import wick
from support import command

IQ2 = gguf.GGMLQuantizationType.IQ2_XXS  # for the `gguf` package, in place of a future type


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


FALLBACKS = {"q2_k": "q4_0", "q3_k": "q4_0", "iq4_xs": "iq4_nl", "q4_k": "q5_0", "q5_k": "q5_1"}
FALLBACKS |= {"q6_k": "q8_0", "q8_k": "q8_0", "nvfp4": "q5_0"}
LONG_BLOCKS = [name for name, f in wick.get_formats().items() if f.block > 32 and f.gguf_type]


@pytest.mark.parametrize("format", LONG_BLOCKS)
def test_a_format_falls_back_or_if_it_has_no_encoder_is_refused_at_once(format):
    try:
        wick.quantize(normal(1, 256), format)
    except wick.Error:
        for flags in (format, f"keep --fallback {format}", f"keep --tensor w={format}"):
            assert format in command("quantize", "none", "o", "--format", *flags.split(), status=1)
    else:
        found = quantized({"w": normal(2, 96)}, "--format", format)
        assert kinds(found) == {"w": FALLBACKS.get(format, "q4_0")}


def model_folder(architecture):
    os.mkdir("my model")
    save_file({"w": normal(2, 32)}, "my model/model.safetensors")
    save_file({"w": normal(2, 32)}, "my model/extra.safetensors")
    index = {"weight_map": {"w": "model.safetensors"}}
    Path("my model/model.safetensors.index.json").write_text(json.dumps(index))
    Path("my model/config.json").write_text(json.dumps({"architectures": [architecture]}))


@pytest.mark.parametrize("file", ["", "/model.safetensors", "/model.safetensors.index.json"])
def test_a_language_model_is_told_what_to_run_unless_its_bare_tensors_are_wanted(file):
    model_folder("LlamaForCausalLM")
    line = "quantize", f"my model{file}", "out.gguf", "--format", "q4_0"
    message = command(*line, status=1)
    assert "python examples/llama --model 'my model" in message
    assert "wick quantize out.gguf out.gguf --format q4_0\n" in message
    assert os.listdir() == ["my model"]
    assert "bare" not in command(*line, "--bare")
    assert kinds(read("out.gguf")) == {"w": "q4_0"}


def test_other_files_beside_its_config_are_quantized():
    model_folder("GPT2LMHeadModel")
    command("quantize", "my model/extra.safetensors", "my model/model.gguf", "--format", "f16")
    assert "bare" not in command("quantize", "my model/model.gguf", "o.gguf", "--format", "q4_0")


def test_another_kind_of_model_gives_bare_tensors_and_says_so():
    model_folder("BertModel")
    assert "bare tensors" in command("quantize", "my model", "out.gguf", "--format", "q4_0")
    assert kinds(read("out.gguf")) == {"w": "q4_0"}


def test_weights_are_transposed_but_not_their_biases_and_masks():
    tensors = {"attn.weight": normal(64, 5), "attn.bias": normal(5), "attn.mask": normal(2, 3)}
    tensors |= {"experts": normal(2, 32, 3), "kept": normal(3, 4), "plain": normal(2, 32)}
    globs = (f"--transpose={glob}" for glob in ("attn.*", "attn.weight", "experts", "kept"))
    found = quantized(tensors, "--format", "q4_0", *globs)
    for name in ("attn.weight", "experts"):
        wanted = wick.quantize(tensors[name].swapaxes(-1, -2), "q4_0")
        assert np.array_equal(found[name].data, wanted.data)
    assert np.array_equal(found["kept"].data, tensors["kept"].T)
    assert np.array_equal(found["attn.mask"].data, tensors["attn.mask"])
    assert np.array_equal(found["plain"].data, wick.quantize(tensors["plain"], "q4_0").data)
    line = "quantize", "out.gguf", "again.gguf", "--format", "f16", "--transpose"
    assert "is q4_0, which cannot be transposed" in command(*line, "plain", status=1)
    assert "no matrix's name matches 'attn.bias'" in command(*line, "attn.bias", status=1)


def write_dat(entries):
    parts = [struct.pack("<i", len(entries))]
    for name, values in entries.items():
        parts += [struct.pack(f"<i{len(name)}sii", len(name), name.encode(), 3, values.size)]
        parts += [values.tobytes()]
    Path("matrix").write_bytes(b"".join(parts) + struct.pack("<ii4s", 3, 4, b"text"))


def write_imatrix(entries):
    tensors = {f"{name}.in_sum2": values for name, values in entries.items()}
    tensors |= {f"{name}.counts": values[..., :1].copy() for name, values in entries.items()}
    writer = gguf.GGUFWriter("matrix", "")
    for name, values in tensors.items():
        writer.add_tensor(name, values)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


WITH_MATRIX = "quantize", "in.safetensors", "out.gguf", "--format", "q4_0", "--imatrix", "matrix"


@pytest.mark.parametrize("write", [write_dat, write_imatrix])
def test_each_weight_and_each_expert_has_its_own_importance(write):
    tensors = {"up": normal(5, 64), "experts": normal(3, 2100, 256), "table": normal(4, 32)}
    entries = {"up": np.exp(3 * normal(64)), "experts": np.exp(3 * normal(3, 256))}
    entries["experts"][1] = 0  # no token reached it
    save_file(tensors, "in.safetensors")
    write(entries)
    assert "covers 2 of 3 quantized tensors, but not table." in command(*WITH_MATRIX)
    entries["experts"][1] = 1
    for name, found in read("out.gguf").items():
        importance = entries[name][..., None, :] if name in entries else None
        assert np.array_equal(found.data, wick.quantize(tensors[name], "q4_0", importance).data)
    assert gguf.GGUFReader("out.gguf").fields["quantize.imatrix.file"].contents() == "matrix"


@pytest.mark.parametrize("write", [write_dat, write_imatrix])
@pytest.mark.parametrize(
    ("name", "values", "message"),
    [
        ("w", np.ones(32), "has 32 values for 'w', whose shape [2, 3, 32] needs 64"),
        ("w", -np.ones(64), "has -1 for 'w'"),
        ("w", np.full(64, np.nan), "has nan for 'w'"),
        ("other", np.ones(64), "names none of the input's tensors"),
    ],
)
def test_a_matrix_for_another_model_is_refused(write, name, values, message):
    save_file({"w": normal(2, 3, 32)}, "in.safetensors")
    write({name: values.astype(np.float32)})
    assert message in command(*WITH_MATRIX, status=1)
    assert not Path("out.gguf").exists()


@pytest.mark.parametrize("write", [write_dat, write_imatrix])
def test_a_matrix_is_checked_and_kept(write):
    save_file({"w": normal(2, 32)}, "in.safetensors")
    write({"w": np.ones(32, np.float32), "v": np.ones(32, np.float32)})
    whole = Path("matrix").read_bytes()
    assert "1 weight that the input lacks" in command(*WITH_MATRIX)
    command(*WITH_MATRIX[:2], "matrix", *WITH_MATRIX[3:], status=1)
    assert "is no importance matrix" in command(*WITH_MATRIX[:-1], "in.safetensors", status=1)
    for length in (0, 3, 6, 9, 15, 100, len(whole) - 40):
        Path("matrix").write_bytes(whole[:length])
        assert "matrix" in command(*WITH_MATRIX, status=1)


def with_unknown_types():
    """Gives the bytes of two tensors in a format that Wick lacks."""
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
    for name in (b"future.weight", b"lacked.weight"):
        before, after = (name + struct.pack("<I2QI", 2, 256, 2, n) for n in (old, new))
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
