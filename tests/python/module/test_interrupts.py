"""Signals, and what the command and wick.compile leave behind after one."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from support import BUILD, command, run_python

WICK = BUILD / "bin/wick"
COMPILE = [sys.executable, "-c", "import wick; wick.compile('a.lua')"]
SIGNALS = [signal.SIGINT, signal.SIGTERM, signal.SIGHUP]

# It has a temporary file and a child, as a real one does, and will not go by itself.
STUCK_COMPILER = """#!/bin/sh
case "$*" in *-dM*) exec cc "$@" ;; esac
trap '' INT TERM HUP
mktemp >/dev/null
sleep 100 &
echo $$ $! >>"$STARTED"
wait
"""


@pytest.fixture(autouse=True)
def work(tmp_path, monkeypatch):
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    Path("a.lua").write_text("f = op { f32, function(x) return -x end }")
    monkeypatch.setenv("TMPDIR", os.getcwd())
    monkeypatch.setenv("WICK_CACHE", os.getcwd())
    Path("modules").mkdir()


def soon(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def is_running(process):
    try:
        return Path(f"/proc/{process}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


def is_clean():
    return [files for _, _, files in os.walk(".")] == [["a.lua"], []]


def start_stuck(line, variable, script, ignored=None):
    """Gives the process once it has run the script, and the file that lists the script's."""
    program, started = Path("../program").absolute(), Path("../started").absolute()
    program.write_text(script)
    program.chmod(0o755)

    def set_signals():
        for number in SIGNALS:
            signal.signal(number, signal.SIG_IGN if number == ignored else signal.SIG_DFL)

    environment = os.environ | {variable: str(program), "STARTED": str(started)}
    process = subprocess.Popen(
        line, env=environment, start_new_session=True, preexec_fn=set_signals
    )
    soon(lambda: started.exists() and started.read_text())
    return process, started


@pytest.mark.parametrize("send", [os.kill, os.killpg])
@pytest.mark.parametrize(
    ("line", "number"),
    [
        *(("build a.lua -o a.so --depfile a.d --targets portable", each) for each in SIGNALS),
        ("check a.lua --target portable", signal.SIGTERM),
        ("bench a.lua --target portable", signal.SIGHUP),
    ],
)
def test_an_interrupted_build_leaves_nothing(line, number, send):
    process, started = start_stuck([WICK, *line.split()], "CC", STUCK_COMPILER)
    send(process.pid, number)
    assert process.wait(30) == -number
    assert is_clean()
    assert not any(map(is_running, started.read_text().split()))


@pytest.mark.parametrize("line", ["emit a.lua --target portable", "list a.lua"])
def test_the_generator_is_stopped_too(line):
    script = '#!/bin/sh\necho $$ >"$STARTED"\nexec sleep 100'
    process, started = start_stuck([WICK, *line.split()], "WICK_LUA", script)
    process.terminate()
    assert process.wait(30) == -signal.SIGTERM
    assert is_clean()
    soon(lambda: not is_running(started.read_text().strip()))


def test_an_ignored_signal_stays_ignored():
    script = '#!/bin/sh\necho $$ >"$STARTED"\nkill -HUP $PPID\nexec cc "$@"'
    line = [WICK, "build", "a.lua", "-o", "a.so", "--targets", "portable"]
    assert start_stuck(line, "CC", script, ignored=signal.SIGHUP)[0].wait(60) == 0


@pytest.mark.parametrize(
    ("send", "number"),
    [
        (os.killpg, signal.SIGINT),
        (os.killpg, signal.SIGHUP),
        (os.kill, signal.SIGINT),
        (os.kill, signal.SIGTERM),
        (os.kill, signal.SIGKILL),
    ],
)
def test_an_interrupted_compile_leaves_nothing(send, number):
    process, started = start_stuck(COMPILE, "CC", STUCK_COMPILER)
    send(process.pid, number)
    assert process.wait(30) == -number
    soon(lambda: is_clean() and not any(map(is_running, started.read_text().split())))


def test_failure_and_success_are_told_apart_with_sigchld_ignored():
    def ignore():
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)

    Path("bad.lua").write_text("f = op { f32, function(x) return sigmod(x) end }")
    build = ("build", "-o", "a.so", "--targets", "portable")
    command(*build, "a.lua", preexec_fn=ignore)
    assert "sigmod" in command(*build, "bad.lua", status=1, preexec_fn=ignore)
    code = """import wick
print(wick.compile("a.lua"))
try:
    wick.compile("bad.lua")
except wick.Error as error:
    print(error)"""
    good, bad, *_ = run_python(code, preexec_fn=ignore).splitlines()
    assert good == "<wick module a.lua: f>"
    assert "unknown name 'sigmod'" in bad
