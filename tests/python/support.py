"""Helpers for the tests."""

import os
import re
import subprocess
import sys
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import pytest

import wick

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("WICK_BUILD", ROOT / "build"))
OPS_FILE = Path(__file__).with_name("ops.lua")


def refused(*pieces: str) -> AbstractContextManager[object]:
    """Expects a wick.Error whose message has these pieces, in order."""
    return pytest.raises(wick.Error, match="(?s)" + ".*".join(map(re.escape, pieces)))


def run(*line: str | Path, **options: Any) -> str:
    """A program's output. It must succeed."""
    done = subprocess.run(line, capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return str(done.stdout)


def run_python(code: str, **options: Any) -> str:
    return run(sys.executable, "-c", code, **options)


def command(*arguments: object, status: int = 0, **options: Any) -> str:
    """What `wick` prints on both streams. It must exit with this status."""
    line = [BUILD / "bin" / "wick", *map(str, arguments)]
    done = subprocess.run(line, capture_output=True, text=True, check=False, **options)
    assert done.returncode == status, done.stdout + done.stderr
    return str(done.stdout + done.stderr)
