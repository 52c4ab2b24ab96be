"""What the runtime writes when it traces."""

import json
import os
import signal
import subprocess
import sys
import threading

import numpy as np
import pytest

import wick
from support import command, refused

CALLS = "import numpy as np, wick\nx = np.ones(16, np.float32)\n"


def events_of(path, category):
    return [each for each in json.loads(path.read_bytes()) if each.get("cat") == category]


def traced(code, path, **environment):
    line, variables = [sys.executable, "-c", CALLS + code], {"WICK_TRACE": str(path), **environment}
    return subprocess.run(
        line, env=os.environ | variables, capture_output=True, text=True, check=False
    )


def test_a_call_has_its_operands_and_its_work(tmp_path):
    x, weight = np.ones((4, 64), np.float32), np.ones((8, 32), np.float32)
    with wick.tracing(path := tmp_path / "run.json"):
        wick.linear(x[:, :32], weight, epilogue=wick.relu)
        out = wick.neg(x[:, ::3])
        with refused("broadcast"):
            wick.add(x, weight, out=x)
    wick.exp(x)
    header, *_, footer = json.loads(path.read_bytes())
    assert header["args"]["format_version"] == 1
    assert footer["args"]["dropped"] == 0
    assert footer["args"]["complete"]
    linear, neg, *failed = (each["args"] for each in events_of(path, "call"))
    assert [(each["shape"], each["strides"]) for each in linear["inputs"]] == [
        ([4, 32], [64, 1]),
        ([8, 32], [32, 1]),
    ]
    assert linear["epilogue"]["op"] == "relu"
    assert linear["bytes"] == 4 * (4 * 32 + 8 * 32 + 4 * 8)
    assert linear["operations"] >= 2 * 4 * 32 * 8
    assert neg["target"] == wick.get_target().split("_")[0]
    assert "x is strided" in neg["slow"]
    assert [int(each, 16) for each in neg["addresses"]] == [x.ctypes.data, out.ctypes.data]
    assert ["broadcast" in each["error"]["message"] for each in failed] == [True]


def test_spans_nest_on_each_thread_and_keep_their_names(tmp_path):
    name = 'a "b"\\\n\x1b火'

    @wick.span(name)
    def work():
        for _ in range(500):
            with wick.span("inner"):
                wick.neg(np.ones(4))

    with wick.tracing(path := tmp_path / "run.json"):
        threads = [threading.Thread(target=work) for _ in range(4)]
        for step in (threading.Thread.start, threading.Thread.join):
            list(map(step, threads))
    events = [each for each in json.loads(path.read_bytes()) if each["ph"] != "M"]
    for thread in threads:
        own = [each for each in events if each["tid"] == thread.native_id]
        assert "".join(each["ph"] for each in own) == "B" + "BXE" * 500 + "E"
        assert own[0]["name"] == name
        assert [each["ts"] for each in own] == sorted(each["ts"] for each in own)


def test_a_killed_process_leaves_a_trace(tmp_path):
    code = f"""import os, time
with wick.span("open"):
    [wick.neg(x) for _ in range(100)]
    while open({str(tmp_path / "run.json")!r}).read().count('"neg"') < 100: time.sleep(0.01)
    os.kill(os.getpid(), 9)"""
    path = tmp_path / "run.json"
    assert traced(code, path).returncode == -signal.SIGKILL
    summary = command("trace", "summary", path, "--ceilings", "none")
    assert "100 calls" in summary
    assert "was killed" in summary
    assert " open\n" in summary


def test_events_past_the_limit_are_counted(tmp_path):
    path = tmp_path / "run.json"
    done = traced("[wick.neg(x) for _ in range(10000)]", path, WICK_TRACE_LIMIT="1")
    footer = json.loads(path.read_bytes())[-1]["args"]
    assert done.returncode == 0
    assert "WICK_TRACE_LIMIT" in done.stderr
    assert path.stat().st_size <= 1 << 20
    assert footer["events"] == len(events_of(path, "call")) == 10000 - footer["dropped"]
    assert f"{footer['dropped']} events were dropped" in command("trace", "summary", path)


def test_an_unwritable_path_fails_no_call(tmp_path):
    path = tmp_path / "absent" / "run.json"
    done = traced("print(wick.neg(x)[0])", path)
    assert done.stdout == "-1.0\n"
    assert f"{path}: No such file" in done.stderr
    with refused(str(path), "No such file"), wick.tracing(path):
        pytest.fail("the block ran")


def test_a_forked_child_has_its_own_file(tmp_path):
    code = "import os\nwick.neg(x)\nos.wait() if os.fork() else wick.exp(x)"
    assert traced(code, tmp_path / "run.json").returncode == 0
    names = [[each["name"] for each in events_of(path, "call")] for path in tmp_path.iterdir()]
    assert sorted(names) == [["exp"], ["neg"]]
