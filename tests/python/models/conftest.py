"""What the tests of the example models share: the hub, and the rule for when it is out of reach.

A test whose model cannot be had is skipped, and CTest then lists its file as skipped. With
WICK_REQUIRE_ALL=1 it fails instead.
"""

import os
from collections.abc import Callable
from pathlib import Path

import pytest
from huggingface_hub import snapshot_download

SKIPPED = 77  # the exit status that CMakeLists.txt tells CTest of
FILES = ["*.json", "*.txt", "*.jinja", "*.safetensors"]


@pytest.fixture(scope="session")
def download() -> Callable[[str], Path]:
    """Gives the folder of a model of the Hugging Face hub, from the hub's cache if need be."""

    def folder_of(name: str) -> Path:
        try:
            return Path(snapshot_download(name, allow_patterns=FILES, ignore_patterns="onnx/*"))
        except OSError as error:
            if os.environ.get("WICK_REQUIRE_ALL") == "1":
                raise
            pytest.skip(f"{name} cannot be downloaded: {str(error).splitlines()[0]}")

    return folder_of


def pytest_sessionfinish(session: pytest.Session, exitstatus: int) -> None:
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if exitstatus == pytest.ExitCode.OK and reporter and reporter.stats.get("skipped"):
        session.exitstatus = SKIPPED
