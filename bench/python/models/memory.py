"""How much memory a model takes, measured in a process that does nothing else."""

import gc
import mmap
import multiprocessing
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path


def resident_bytes() -> int:
    """Pages of mapped files count too."""
    gc.collect()
    return int(Path("/proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE


def growth_here(prepare: Callable[[], Callable[[], object]]) -> int:
    load = prepare()
    before = resident_bytes()
    _model = load()
    return resident_bytes() - before


def resident_growth(prepare: Callable[[], Callable[[], object]]) -> int:
    """`prepare` must pickle. It does the imports, and gives a function that loads the model."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(growth_here, prepare).result()
