"""No command loses what the user has not named."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import gguf
import numpy as np
import pytest
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

from support import BUILD, ROOT, command

X = np.float32([3, -1, 2])
SHARDS = {"a": "m-00001-of-00002.safetensors", "b": "m-00002-of-00002.safetensors"}
INDEX = "m.safetensors.index.json"


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("x.npy", X)
    np.savez("two.npz", a=X, b=X)
    save_file({"a": X, "b": X}, "two.safetensors", metadata={"licence": "mine"})
    os.symlink("two.safetensors", "soft.safetensors")
    os.link("two.safetensors", "hard.safetensors")
    os.symlink(".", "here")
    os.symlink("new.npy", "dangling.npy")
    for name, shard in SHARDS.items():
        save_file({name: X}, shard)
    Path(INDEX).write_text(json.dumps({"weight_map": SHARDS}))
    save_file({"a": X, "b": X}, "lone-00001-of-00001.safetensors")
    Path("ops.lua").write_text('f = op { f32, function(x) return x * require "a $1" end }')
    Path("a $1.lua").write_text("return 2")
    shutil.copy(ROOT / "tests/trace/sample.json", "run.json")
    for part in (1, 2):
        writer = gguf.GGUFWriter(f"s-0000{part}-of-00002.gguf", "test")
        writer.add_uint16("split.no", part - 1)
        writer.add_uint16("split.count", 2)
        writer.add_tensor(f"t{part}", X)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
        writer.close()


def contents():
    return {path: path.is_file() and path.read_bytes() for path in Path().iterdir()}


BUILD_OPS = "build ops.lua --targets portable -o ops.so"


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("run neg two.safetensors:a -o two.safetensors", 1, "lose its tensor 'b'"),
        ("run neg two.safetensors:a -o soft.safetensors", 1, "lose its tensor 'b'"),
        ("run neg hard.safetensors:b -o here/two.safetensors", 1, "lose its tensor 'a'"),
        ("run add x.npy two.npz:a -o ./two.npz", 1, "lose its tensor 'b'"),
        ("run add two.safetensors:a two.npz:b -o two.npz", 1, "lose its tensor 'a'"),
        ("run add two.safetensors:a two.safetensors:b -o two.safetensors --type npz", 1, "licence"),
        (f"run neg {INDEX}:a -o {INDEX}", 1, "lose its tensor 'b'"),
        (f"run neg {INDEX}:a -o {SHARDS['b']}", 1, "would replace the input"),
        (f"run neg .:a -o {SHARDS['a']}", 1, "would replace the input"),
        (f"run neg {SHARDS['a']} -o {INDEX}", 1, "could lose"),
        ("run neg x.npy -o lone.safetensors.index.json", 1, "could lose lone-00001"),
        ("run neg s-00001-of-00002.gguf:t1 -o s-00002-of-00002.gguf", 1, "replace the input"),
        ("run topk x.npy k=1 -o new.npy -o here/./new.npy", 2, "would replace the output"),
        ("run topk x.npy k=1 -o new.npy -o dangling.npy", 2, "would replace the output"),
        ("run topk x.npy k=1 -o two.safetensors -o hard.safetensors", 2, "replace the output"),
        (
            "run topk x.npy k=1 -o n-00001-of-00001.safetensors -o n.safetensors.index.json",
            1,
            "twice",
        ),
        ("run topk x.npy k=1 -o x.npy -o absent/y.npy", 1, "No such file"),
        ("run f ops.lua x.npy -o ops.lua --type npy", 1, "would replace the input"),
        ("quantize s-00001-of-00002.gguf s-00002-of-00002.gguf --format f16", 1, "the input"),
        (f"{BUILD_OPS} --depfile ./ops.lua", 1, "would replace the input"),
        (f"{BUILD_OPS} --depfile a_$1.lua", 1, "would replace the input"),
        (f"{BUILD_OPS} --depfile ops.h", 1, "would replace the output"),
        (f"{BUILD_OPS} --depfile absent/ops.d", 1, "cannot write absent/ops.d"),
        ("trace view run.json -o here/run.json", 2, "would replace the input"),
        ("trace summary run.json --ceilings x.npy -o x.npy", 2, "would replace the input"),
    ],
)
def test_a_refusal_changes_nothing(line, status, message):
    before = contents()
    assert message in command(*(word.replace("_", " ") for word in line.split()), status=status)
    assert contents() == before


@pytest.mark.parametrize(
    ("trace", "line", "status"),
    [
        ("run.json", "explain add f32:4 f32:4", 0),
        ("run.json", "inspect two.npz:a", 0),
        ("run.json", "list add", 0),
        ("run.json", "bench --list", 0),
        ("run.json", "trace summary run.json", 0),
        ("run.json", "trace manifest run.json", 0),
        ("./x.npy", "run neg x.npy", 1),
        ("run.json", "run neg x.npy --type npy -o run.json", 2),
        (SHARDS["b"], f"quantize {INDEX} out.gguf --format f16", 1),
        ("a $1.lua", "check ops.lua --target portable", 1),
    ],
)
def test_a_trace_is_not_lost_and_replaces_nothing(trace, line, status):
    before = contents()
    command(*line.split(), status=status, env=os.environ | {"WICK_TRACE": trace})
    assert contents() == before


def test_an_input_whose_tensors_are_all_named_is_replaced_but_keeps_its_metadata():
    command("run", "add", "two.safetensors:a", "soft.safetensors:b", "-o", "soft.safetensors")
    assert np.array_equal(load_file("two.safetensors")["out"], 2 * X)
    with safe_open("two.safetensors", "numpy") as file:
        assert file.metadata() == {"licence": "mine"}


def test_shards_may_be_written_again():
    for source in ("x.npy", "x.npy", "n.safetensors.index.json"):
        command("run", "neg", source, "-o", "n.safetensors.index.json")
    assert np.array_equal(load_file("n-00001-of-00001.safetensors")["out"], X)


@pytest.mark.parametrize(
    ("line", "ending"),
    [
        ("run neg x.npy -o", ".npy"),
        ("quantize x.npy --format f16", ".gguf"),
        ("trace manifest run.json -o", ".txt"),
        ("build ops.lua --targets portable -o", ".so"),
    ],
)
def test_links_and_permissions_stay(line, ending):
    link, real = Path(f"link{ending}"), Path("folder/real")
    real.parent.mkdir()
    link.symlink_to("folder/middle")
    Path("folder/middle").symlink_to("real")
    command(*line.split(), link)
    made = real.read_bytes()
    real.write_bytes(b"old")
    real.chmod(0o640)
    command(*line.split(), link)
    assert link.is_symlink()
    assert (len(real.read_bytes()), real.stat().st_mode & 0o777) == (len(made), 0o640)


def test_the_standard_output_is_appended_to_as_the_shell_asked():
    Path("log").write_text("earlier\n")
    with open("log", "a") as log:
        line = [BUILD / "bin/wick", "trace", "manifest", "run.json", "-o", "/dev/stdout"]
        subprocess.run(line, stdout=log, check=True)
    assert Path("log").read_text() == "earlier\n" + command("trace", "manifest", "run.json")
