"""The language model's trace: its summary, its page, and a build from its manifest."""

import os
import re
import sys

import pytest

from browser import Page
from llama.sources import DEFAULT_MODEL
from support import ROOT, command, run


def reply(folder, **environment):
    options = ["Why is the sea salty?", "--model", folder, "--max-tokens", "8", "--seed", "1"]
    variables = os.environ | {"WICK_TARGET": "portable"} | environment
    return run(sys.executable, ROOT / "examples" / "llama", *options, env=variables)


@pytest.fixture(scope="module")
def traced(download, tmp_path_factory):
    folder, path = download(DEFAULT_MODEL), tmp_path_factory.mktemp("trace") / "run.json"
    return folder, path, reply(folder, WICK_TRACE=str(path))


def test_the_summary_and_the_page_fold_the_layers(traced):
    _, path, _ = traced
    summary = command("trace", "summary", path)
    assert re.search(r" 7  decode\n.* 210    layer #\n", summary)
    assert re.search(r"%  linear\+swiglu f32 q8_0 f32 .* 1x576 1536x576 1x1536\n", summary)
    command("trace", "view", path, "-o", path.with_suffix(".html"))
    page = Page(path.with_suffix(".html"))
    assert page.tags.count("svg") == 2
    assert page.tags.count("circle") > 10
    assert "decode / layer #" in page.text
    assert " 210 x " in page.text


def test_a_build_from_the_manifest_gives_the_same_text(traced, tmp_path):
    folder, path, text = traced
    command("trace", "manifest", path, "-o", tmp_path / "ops.txt")
    options = {
        "CMAKE_C_FLAGS_RELEASE": "-O1",
        "WICK_OPS": tmp_path / "ops.txt",
        "WICK_TARGETS": "portable",
        "WICK_PYTHON": sys.executable,
        "WICK_BUILD_TESTS": "OFF",
    }
    run("cmake", "-S", ROOT, "-B", tmp_path, *(f"-D{key}={to}" for key, to in options.items()))
    run("cmake", "--build", tmp_path, "--parallel", "2", "--target", "wick_python")
    small = {"PYTHONPATH": str(tmp_path / "python")}
    assert reply(folder, **small) == text
    code = "import wick\ntry: wick.tanh(1.0)\nexcept Exception as error: print(error)"
    assert "WICK_OPS" in run(sys.executable, "-c", code, env=os.environ | small)
