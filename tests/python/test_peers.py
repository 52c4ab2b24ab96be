"""The peer benchmark: its peers run, are checked and are reported. No time is asserted."""

import json
import os
import subprocess
import sys
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import pytest

from support import ROOT, run

BUILD = os.environ.get("WICK_BUILD", str(ROOT / "build"))
ENVIRONMENT = os.environ | {"PYTHONPATH": f"{ROOT}/bench/python:{BUILD}/python"}


def bench(start: list[str], choices: list[str], **more: str) -> tuple[int, Any]:
    line = [sys.executable, *start, BUILD, "--quick", "--json"]
    line += [word if word.startswith("--") else f"--filter={word}" for word in choices]
    done = subprocess.run(line, stdout=subprocess.PIPE, env=ENVIRONMENT | more, check=False)
    return done.returncode, json.loads(done.stdout)


def test_peers_run_and_a_missing_one_is_reported(tmp_path: Path) -> None:
    filters = ["math", "cache", "layouts/*K*", "chains/*64K", "calls", "python"]
    filters += ["softmax.1x128K", "argmax.rows.1Kx1K"]
    status, report = bench(["-m", "peers"], filters, WICK_GGML=str(tmp_path))
    assert [case["failure"] for case in report["cases"] if case["failure"]] == []
    assert status == 0
    missing = {peer["name"]: peer["missing"] for peer in report["peers"]}
    assert [missing[name] for name in ("numpy", "torch", "ort")] == [None] * 3
    assert "no libggml" in missing["ggml"]

    cases = {
        case["name"]: {each["name"]: each for each in case["contenders"]}
        for case in report["cases"]
    }
    for name in ("numpy", "torch", "ort"):
        for case in ("exp.f32.16K", "add.f32.step2.16K", "add+relu.f32.64K"):
            assert cases[case][name]["output"] in ("right", "less accurate")
            assert cases[case][name]["overhead_seconds"] is not None
        assert cases["softmax.1x128K"][name]["output"] == "right"
        assert cases["argmax.rows.1Kx1K"][name]["output"] == "right"
        assert name not in cases["add.f32.typed.16"]
    assert list(cases["add.f32.out.16"]) == ["wick", "numpy"]
    assert list(cases["import"]) == ["wick"]

    (tmp_path / "run.json").write_text(json.dumps(report))
    tables = run(sys.executable, ROOT / "bench/python/tables.py", tmp_path / "run.json")
    assert f"| {report['mean']['losses']} of {report['mean']['cases']} |" in tables
    assert "| `softmax.1x128K` | " in tables
    assert tables.count(f"On {report['cpu']}:") == tables.count("\n## ")

    means = [group["ratio"] for group in report["groups"] if group["ratio"]]
    assert report["mean_of_groups"]["ratio"] == pytest.approx(geometric_mean(means), rel=1e-3)
    assert f"| {report['mean_of_groups']['losses']} of {len(means)} |" in tables


def test_templates_experts_and_gradients_agree_with_pytorch() -> None:
    cases = {
        "int4_linear f32:3x128 i32:16x8:-2e9..2e9 f32:1x8 f32:1x8": ["inductor", "torch.f32"],
        "indexed_linear f32:9x32 f32:4x8x32:packed i64:9x2:0..4": ["torch"],
        "indexed_linear f32:9x32 q8_0:4x8x32:packed i64:9x2:0..4": ["torch"],
        "selective_scan f32:3x5 f32:3x5 f32:5x4 f32:3x4 f32:3x4 f32:5x4": ["inductor"],
        "gated_delta f32:2x3x4 f32:2x3x4 f32:2x3x5 f32:2x3 f32:2x3 f32:2x4x5": ["inductor"],
        "linear_backward f32:3x5 f32:3x8 f32:5x8 f32:5": ["torch"],
        "max_pool2d_backward f32:1x2x3x3 f32:1x2x6x6 kernel=2": ["torch"],
    }
    quickly = {"WICK_PEERS": "torch", "TORCHDYNAMO_DISABLE": "1"}  # so inductor's formula is eager
    status, report = bench(["-m", "peers"], [f"--case={case}" for case in cases], **quickly)
    assert status == 0
    for case, peers in zip(report["cases"], cases.values(), strict=True):
        assert [each["name"] for each in case["contenders"] if each["output"] == "right"] == peers


def test_a_peer_with_the_wrong_output_fails_its_case() -> None:
    code = """if 1:
        import runpy, sys, numpy, families.folds, peers.numpy_peer
        sys.modules["torch"] = None
        peers.numpy_peer.UFUNCS["sin"] = numpy.cos
        families.folds.with_numpy = lambda call: lambda: call.inputs[0].array().sum() * 1.001
        runpy.run_module("peers", run_name="__main__")"""
    status, report = bench(["-c", code], ["sin.f32.*", "sum.all.64K"])
    assert status == 1
    assert [case["failure"][:10] for case in report["cases"]] == ["numpy gave"] * 2
