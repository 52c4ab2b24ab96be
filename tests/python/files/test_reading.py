"""Files that NumPy, safetensors and gguf wrote, and files that are broken."""

import io
import json
import pickle
import re
import struct
import zipfile

import gguf
import ml_dtypes
import numpy as np
import pytest
from safetensors.numpy import load_file, save, save_file

from support import command

PLAIN = np.arange(24, dtype=np.float32).reshape(2, 3, 4) - 5
DTYPES = ["?", "u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f2", "f4", "f8"]


def copied(source, folder):
    command("run", "maximum", source, source, "-o", folder / "copy.npy")
    return np.load(folder / "copy.npy")


def assert_same(found, wanted):
    assert found.dtype == wanted.dtype.newbyteorder("=")
    assert found.shape == wanted.shape
    assert np.array_equal(found, wanted)


def npy_bytes(array, **options):
    np.lib.format.write_array(stream := io.BytesIO(), array, **options)
    return stream.getvalue()


def safetensors_bytes(header, data=b"", padding=0):
    text = json.dumps(header, ensure_ascii=False).encode()
    text += b" " * (-len(text) % 8 + padding)
    return struct.pack("<Q", len(text)) + text + data


def write_gguf(path, tensors, alignment=32):
    writer = gguf.GGUFWriter(path, "test")
    writer.add_custom_alignment(alignment)
    for name, array in tensors.items():
        writer.add_tensor(name, array)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
@pytest.mark.parametrize(
    "array",
    [PLAIN, np.asfortranarray(PLAIN), PLAIN.astype(">f8").T, np.array(2.5), PLAIN[:, :0]],
    ids=["plain", "fortran", "big-endian", "rank 0", "empty"],
)
def test_npy(tmp_path, array, version):
    (tmp_path / "x.npy").write_bytes(npy_bytes(array, version=version))
    assert_same(copied(tmp_path / "x.npy", tmp_path), array)


@pytest.mark.parametrize("write", [np.savez, np.savez_compressed])
def test_npz_in_every_dtype_and_byte_order(tmp_path, write):
    arrays = {f"{d}{i}": abs(PLAIN).astype(o + d) for d in DTYPES for i, o in enumerate("<>")}
    write(tmp_path / "x.npz", **arrays)
    for name, array in arrays.items():
        assert_same(copied(f"{tmp_path}/x.npz:{name}", tmp_path), array)


@pytest.mark.parametrize("name", ["X.NPY", "x", "x.gguf", "a:b c@d.npy"])
def test_the_content_decides_the_type(tmp_path, name):
    (tmp_path / name).write_bytes(npy_bytes(PLAIN))
    assert_same(copied(tmp_path / name, tmp_path), PLAIN)


def test_a_pipe_is_read(tmp_path):
    content = npy_bytes(PLAIN).decode("latin-1")
    command("run", "neg", "/dev/stdin", "-o", tmp_path / "y.npy", input=content, encoding="latin-1")
    assert_same(np.load(tmp_path / "y.npy"), -PLAIN)


def test_safetensors_at_an_odd_offset_with_metadata(tmp_path):
    entry = {"dtype": "F32", "shape": [2, 3, 4], "data_offsets": [0, 96]}
    content = safetensors_bytes({"__metadata__": {"k": "v"}, "größe": entry}, PLAIN.tobytes(), 1)
    (path := tmp_path / "x.safetensors").write_bytes(content)
    assert_same(load_file(path)["größe"], PLAIN)
    assert_same(copied(f"{path}:größe", tmp_path), PLAIN)


def test_a_safetensors_header_may_be_any_json(tmp_path):
    entry = {"more": [{"a": "}"}], "data_offsets": [0, 96], "n": 1, "shape": [2, 3, 4]}
    header = {'a"\\ü': entry | {"dtype": "F32"}, "__metadata__": None}
    text = json.dumps(header, indent="\t").replace("F32", "F\\u00332").encode()
    (path := tmp_path / "x").write_bytes(struct.pack("<Q", len(text)) + text + PLAIN.tobytes())
    assert_same(copied(f'{path}:a"\\ü', tmp_path), PLAIN)


def test_bf16_converts(tmp_path):
    save_file({"x": PLAIN.astype(ml_dtypes.bfloat16)}, tmp_path / "x.safetensors")
    assert_same(copied(f"{tmp_path}/x.safetensors@f32", tmp_path), PLAIN)


def test_raw_elements_need_their_dtype(tmp_path):
    np.save(path := tmp_path / "x.npy", PLAIN.astype(ml_dtypes.bfloat16))
    assert "--raw bf16" in command("inspect", path, status=1)
    assert "bf16  [2, 3, 4]" in command("inspect", path, "--raw", "bf16")
    command("run", "neg", f"{path}@f32", "--raw", "bf16", "-o", tmp_path / "y.npy")
    assert_same(np.load(tmp_path / "y.npy"), -PLAIN)
    command("quantize", path, tmp_path / "y.gguf", "--raw", "bf16", "--format", "f32")
    assert_same(copied(tmp_path / "y.gguf", tmp_path), PLAIN)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_shards_load_by_their_index_or_their_folder(tmp_path, encoding):
    shards = {"a": "model-00001.safetensors", "b": "model-00002.safetensors"}
    for factor, (name, shard) in enumerate(shards.items()):
        save_file({name: PLAIN * factor}, tmp_path / shard)
    index = tmp_path / "model.safetensors.index.json"
    index.write_text(json.dumps({"weight_map": shards}, indent=2), encoding, newline="\r\n")
    for source in (index, tmp_path):
        assert_same(copied(f"{source}:b", tmp_path), PLAIN)
    (tmp_path / shards["b"]).unlink()
    assert f"{shards['b']}': No such file" in command("inspect", index, status=1)
    index.write_text(json.dumps({"weight_map": {"a": "../x.safetensors"}}))
    assert "outside the index's folder" in command("inspect", index, status=1)


@pytest.mark.parametrize(("version", "alignment"), [(2, 32), (3, 16), (3, 64)])
def test_gguf(tmp_path, version, alignment):
    path = write_gguf(tmp_path / "x.gguf", {"a": PLAIN[0, 0, :3], "b": PLAIN}, alignment)
    path.write_bytes(b"GGUF" + struct.pack("<I", version) + path.read_bytes()[8:])
    assert_same(copied(f"{path}:b", tmp_path), PLAIN)


def test_only_a_tensor_of_an_unknown_type_is_refused(tmp_path):
    path = write_gguf(tmp_path / "x.gguf", {"odd": PLAIN[0, 0], "b": PLAIN})
    entry = b"odd" + struct.pack("<IQ", 1, 4)
    path.write_bytes(path.read_bytes().replace(entry + b"\0", entry + b"\xc8"))
    assert_same(copied(f"{path}:b", tmp_path), PLAIN)
    assert "200" in command("run", "neg", f"{path}:odd", status=1)


def test_names_are_printed_as_text(tmp_path):
    name = "a\x1b[2J\nb\u202e"
    save_file({name: PLAIN}, path := tmp_path / "x.safetensors", metadata={name: name})
    text = command("inspect", path)
    assert text.count("a\\x1b[2J\\nb\\u202e") == 3
    assert "\x1b" not in text


def zipped(name, content):
    with zipfile.ZipFile(stream := io.BytesIO(), "w") as archive:
        archive.writestr(name, content)
    return stream.getvalue()


def one_tensor(shape, offsets):
    entry = {"dtype": "F32", "shape": shape, "data_offsets": offsets}
    return safetensors_bytes({"x": entry}, bytes(16))


BAD_FILES = {
    "empty": b"",
    "Git LFS": b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 5\n",
    "pickle": pickle.dumps(PLAIN),
    "object": npy_bytes(np.array([{}, 1])),
    "web page": b"<!DOCTYPE html><html></html>",
    "truncated": npy_bytes(PLAIN)[:-1],
    "truncated|only": save({"x": PLAIN})[:-1],
    "truncated|header": struct.pack("<Q", 1 << 20) + b'{"x": ',
    "zip": zipped("x.npy", npy_bytes(PLAIN))[:-30],
    "CRC|checksum": zipped("x.npy", npy_bytes(PLAIN)).replace(PLAIN.tobytes(), bytes(96)),
    "'x'.* 16 ": one_tensor([5], [0, 16]),
    "'x' lacks a valid": one_tensor([4.0], [0, 16]),
    "not valid JSON.*byte": one_tensor([4], [0, 16]).replace(b"[4]", b"[4,"),
    "JSON: duplicate": one_tensor([4], [0, 16]).replace(b'"dtype": "F32"', b'"shape": [4]  '),
    "too large|too many": one_tensor([1 << 62, 1 << 62], [0, 16]),
    "1099511627776": b"GGUF" + struct.pack("<IQQ", 3, 1 << 40, 0),
    "version 9": b"GGUF" + struct.pack("<IQQ", 9, 0, 0),
}


@pytest.mark.parametrize("cause", BAD_FILES)
def test_a_bad_file_gets_its_cause(tmp_path_factory, cause):
    folder = tmp_path_factory.mktemp("f")
    (folder / "given").write_bytes(BAD_FILES[cause])
    text = command("run", "neg", "given", "-o", "out.npy", status=1, cwd=folder)
    assert re.search(f"given.*({cause})", text)
    assert not (folder / "out.npy").exists()
