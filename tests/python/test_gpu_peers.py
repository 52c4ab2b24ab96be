"""The benchmark's path for a GPU, on the emulator. No time is asserted."""

import json
import os
import re
import sys
from pathlib import Path

from support import BUILD, ROOT, command, run

STAND_IN = BUILD / "tests/cuda/cublas_toolkit/lib64/libcublasLt.so.12"

# Each with its peers.
CASES = {
    "matmul f16:16x32 f16:32x16": ["cublas", "torch"],
    "linear f16:1x64 f16:8x64:packed f16:8": ["cublas", "torch"],
    "linear f32:1x256 q4_0:8x256:packed": ["torch.f16"],
    "linear i8:24x16:-128..128 i8:8x16:-128..128 out_dtype=i32": ["torch"],
    "conv2d f16:1x8x4x4:last f16:8x8x3x3:packed f16:8 padding=1": ["torch"],
    "argmax f32:4x50 axis=-1": ["torch", "torch.max"],
    "scatter_add f32:8 i64:50:0..8 f32:50 axis=0": ["torch"],
    "sort f32:50": ["torch"],
}


def test_peers_run_on_the_devices_memory_and_are_checked() -> None:
    folders = f"{ROOT}/bench/python:{os.environ['PYTHONPATH']}"
    environment = os.environ | {"PYTHONPATH": folders, "WICK_CUBLAS": str(STAND_IN)}
    # PyTorch's own NVRTC would come first, and may be too new for the emulated driver.
    folder = Path(os.environ["LD_LIBRARY_PATH"].split(":")[1])
    environment["LD_PRELOAD"] += f":{max(folder.glob('libnvrtc.so.1?'))}"
    line = [
        Path(__file__).with_name("mirrored_peer.py"),
        BUILD,
        "--target=cuda",
        "--quick",
        "--json",
    ]
    report = json.loads(
        run(sys.executable, *line, *(f"--case={case}" for case in CASES), env=environment)
    )
    assert [peer["name"] for peer in report["peers"] if not peer["missing"]] == ["cublas", "torch"]
    assert report["ceilings"]["device_copy_bytes_per_second"] > 0
    for case, peers in zip(report["cases"], CASES.values(), strict=True):
        checked = [each["name"] for each in case["contenders"] if each["output"] == "right"]
        assert checked == ["wick", *peers]


def test_each_candidate_is_checked_and_the_choice_is_marked() -> None:
    table = command(
        "bench", "--target=cuda", "--quick", "--schedules", "--case=linear f32:1x64 f32:8x64"
    )
    marks = re.findall(r"^ +[\d.]+ \w?s +[\d.]+x (.) blocks of", table, re.M)
    assert sorted(set(marks)) == [" ", ">"]
    assert marks.count(">") == 1
    assert "--schedules needs --target cuda" in command("bench", "--schedules", status=2)


def test_every_case_for_a_gpu_can_be_planned_and_is_in_the_script() -> None:
    text = "".join(file.read_text() for file in ROOT.glob("bench/python/families/*.py"))
    text = re.sub(r"\n +", " ", text)
    groups = dict(re.findall(r'\[(gpu_\w+)\] on gpu.*\n((?:[^\n"].*\n)+)', text))
    assert set(groups) == set(re.findall(r"\bgpu_\w+", (ROOT / "scripts/gpu").read_text()))
    lines = "".join(groups.values()).splitlines()
    assert len(lines) == len(command("bench", "--target=cuda", "--list", "--filter=gpu_*").split())
    assert "gpu_" not in command("bench", "--list")
    for line in lines:
        words = (word for word in line.split()[1:] if not word.startswith("--"))
        command("explain", "--target=cuda", "--gpu=sm_90", *words, env={})
