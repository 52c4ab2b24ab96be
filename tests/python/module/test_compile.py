"""wick.compile: users' ops, and the cache of them."""

import hashlib
import inspect
import os
import pickle
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np
import pytest
import torch

import wick
from support import OPS_FILE, refused, run, run_python

x = np.arange(3, dtype=np.float32)

SCALED = 'scaled = op { { f32 }, function(x) return x * require "parts/factor" end }'
USE = "import numpy, wick; print(wick.compile({!r}).scaled(numpy.ones(1, 'f'))[0])"


@pytest.fixture(scope="module")
def ops() -> Any:
    return wick.compile(OPS_FILE)


@pytest.fixture
def root(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Path:
    """A template that requires two more, in an awkwardly named folder, and an empty cache."""
    monkeypatch.setenv("WICK_CACHE", str(tmp_path / "cache"))
    folder = tmp_path / "é $1 #2: a"
    (folder / "parts").mkdir(parents=True)
    (folder / "parts/factor.lua").write_text('return require "base" + 1')
    (folder / "base.lua").write_text("return 1")
    (folder / "scaled.lua").write_text(f"{SCALED} -- {tmp_path.name}")
    return folder / "scaled.lua"


def factor(root: Path) -> float:
    return float(wick.compile(root).scaled(x)[1])


def without_compiler(**more: str) -> dict[str, str]:
    return {**os.environ, "CC": "/no/such/compiler", **more}


def test_a_users_op_is_like_a_built_in(ops: Any) -> None:
    assert ops.blend(x, 4).tolist() == [2, 2.5, 3]
    assert ops.blend(torch.zeros(1), 4, weight=0.25).equal(torch.ones(1))
    assert str(inspect.signature(ops.blend)) == "(a, b, weight=0.5, *, out=None)"
    assert "From a towards b." in ops.blend.__doc__
    assert repr(ops) == "<wick module ops.lua: blend, neg, order, shrink>"
    assert (ops.neg(x).tolist(), wick.neg(x).tolist()) == ([1, 0, -1], [0, -1, -2])
    with refused("blend: a is i64"):
        ops.blend(np.arange(2), 1)


def test_several_outputs(ops: Any) -> None:
    low, high = ops.order(x, 1)
    assert (low.tolist(), high.tolist()) == ([0, 1, 1], [1, 1, 2])
    given = ops.order(x, 0, out=(high, low))
    assert given[0] is high
    assert given[1] is low
    assert low.tolist() == [0, 1, 2]
    assert ops.order(x, 1, out=(None, np.empty((2, 3), np.float32)))[0].tolist() == [[0, 1, 1]] * 2
    with refused("order: out must be a tuple of 2 arrays"):
        ops.order(x, x, out=low)


def test_awkward_parameters(ops: Any) -> None:
    assert str(inspect.signature(ops.shrink)) == "(x, lambda_=1, *, floor, out=None)"
    assert ops.shrink(x, lambda_=0.5, floor=0).tolist() == [0, 0.5, 1.5]


def test_pickles(ops: Any) -> None:
    for each in (wick.add, ops.neg, ops):
        assert pickle.loads(pickle.dumps(each)) is each
    assert str(pickle.loads(pickle.dumps(wick.Error("why")))) == "why"


def test_the_cache_goes_by_content(root: Path, tmp_path: Path) -> None:
    first = wick.compile(root)
    moved = shutil.copytree(root.parent, tmp_path / "moved") / root.name
    assert wick.compile(moved) is first
    assert run_python(USE.format(str(moved)), env=without_compiler()) == "2.0\n"

    base = root.with_name("base.lua")
    stamp = base.stat()
    base.write_text("return 2")
    os.utime(base, ns=(stamp.st_atime_ns, stamp.st_mtime_ns))
    assert factor(root) == 3
    assert first.scaled(x)[1] == 2

    (root.parent / "parts/base.lua").write_text("return 3")  # nearer to the file that requires it
    assert factor(root) == 4


def test_a_file_above_a_linked_folder(root: Path, tmp_path: Path) -> None:
    (root.parent / "parts/above.lua").write_text(SCALED.replace("parts/factor", "../base"))
    (tmp_path / "link").symlink_to(root.parent / "parts")
    assert factor(tmp_path / "link/above.lua") == 1


def test_a_pickle_needs_neither_the_files_nor_the_cache(root: Path, tmp_path: Path) -> None:
    (tmp_path / "pickled").write_bytes(pickle.dumps(wick.compile(root).scaled))
    shutil.rmtree(root.parent)
    code = "import numpy, pickle; print(pickle.load(open('pickled', 'rb'))(numpy.ones(1, 'f'))[0])"
    elsewhere = {**os.environ, "WICK_CACHE": "", "XDG_CACHE_HOME": str(tmp_path / "xdg")}
    assert run_python(code, cwd=tmp_path, env=elsewhere) == "2.0\n"
    assert len(list(tmp_path.glob("xdg/wick/modules/*.so"))) == 1


def test_processes_share_one_build_and_replace_a_damaged_one(root: Path, tmp_path: Path) -> None:
    counter = tmp_path / "counting-cc"
    counter.write_text(f'#!/bin/sh\necho "$@" >> {tmp_path}/calls\nexec cc "$@"\n')
    counter.chmod(0o755)
    line, environment = [sys.executable, "-c", USE.format(str(root))], {"CC": str(counter)}
    processes = [
        subprocess.Popen(line, stdout=subprocess.PIPE, env=os.environ | environment)
        for _ in range(3)
    ]
    assert [process.communicate()[0] for process in processes] == [b"2.0\n"] * 3
    assert (tmp_path / "calls").read_text().count("-shared") == 1

    (module,) = tmp_path.glob("cache/modules/*.so")
    module.write_bytes(module.read_bytes()[:8192])
    assert factor(root) == 2
    assert not list(tmp_path.glob("cache/modules/partial-*"))


def test_a_file_saved_during_the_build(
    root: Path, tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    editor = tmp_path / "editing-cc"
    editor.write_text('#!/bin/sh\ngrep -q 5 "$BASE" || echo "return 5" > "$BASE"\nexec cc "$@"\n')
    editor.chmod(0o755)
    monkeypatch.setenv("CC", str(editor))
    monkeypatch.setenv("BASE", str(root.with_name("base.lua")))
    assert factor(root) == 6


def test_failures_are_errors(root: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    with refused("compile:", "No such file", "absent.lua"):
        wick.compile(root.with_name("absent.lua"))
    wrong = root.with_name("wrong.lua")
    wrong.write_text("\nwrong = op { floats, function(x) return sigmod(x) end }")
    with refused(f"{wrong}:2", "unknown name 'sigmod'", "sigmoid"):
        wick.compile(wrong)
    monkeypatch.setenv("WICK_LUA", "/no/such/lua")
    with refused("Lua 5.4 was not found"):
        wick.compile(root)
    monkeypatch.setenv("WICK_CACHE", str(root))
    with refused("compile:", "Not a directory"):
        wick.compile(root)


def test_a_cached_module_of_another_abi_is_refused_and_built_again(root: Path) -> None:
    assert run_python(USE.format(str(root))).strip() == "2.0"
    (cached,) = Path(os.environ["WICK_CACHE"]).glob("modules/*.so")
    older = root.with_name("older.so")
    source = "const unsigned wick_module_entry[8] = {2};"
    run(os.environ.get("CC", "cc"), "-shared", "-fPIC", "-xc", "-", "-o", older, input=source)
    with refused("ABI version 2,", "rebuild it"):
        wick._core.load(older, None)
    cached.write_bytes(older.read_bytes() + hashlib.sha256(older.read_bytes()).digest())
    assert factor(root) == 2


def test_another_abi_has_its_own_entries(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    from wick import _compile

    shutil.copytree(_compile.HOME / "runtime/include", tmp_path / "runtime/include")
    monkeypatch.setattr(_compile, "HOME", tmp_path)
    before, header = _compile.toolchain.__wrapped__(), tmp_path / "runtime/include/wick/abi.h"
    header.write_text(header.read_text().replace("WICK_ABI_VERSION ", "WICK_ABI_VERSION 1"))
    assert _compile.toolchain.__wrapped__() != before
