"""Each test is seeded by its name. On the emulator, most wait for WICK_THOROUGH."""

import zlib

import pytest
import torch
from calling import IS_THOROUGH, ON_GPU


@pytest.fixture(autouse=True)
def seeded(request: pytest.FixtureRequest) -> None:
    torch.manual_seed(zlib.crc32(request.node.name.encode()))


def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    """Each kernel takes seconds to compile there, so a quick run has one case of each test."""
    if ON_GPU and not IS_THOROUGH:
        firsts: dict[str, pytest.Item] = {}
        for item in items:
            firsts.setdefault(item.nodeid.partition("[")[0], item)
        items[:] = firsts.values()
