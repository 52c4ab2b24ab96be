"""Threads, forked processes and a Dask cluster."""

import multiprocessing
import os
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import dask.array
import distributed
import numpy as np
import pytest

import wick
from support import OPS_FILE, refused, run_python

x = np.linspace(-4, 4, 1 << 20, dtype=np.float32)


@pytest.fixture(autouse=True)
def default_threads() -> Iterator[None]:
    yield
    wick.set_threads(0)


def test_the_thread_count() -> None:
    wick.set_threads(1)
    alone = wick.gelu(x)
    wick.set_threads(3)
    assert wick.get_threads() == 3
    assert np.array_equal(wick.gelu(x), alone)
    wrong: Any
    for wrong in (-1, 10**6, 10**30, 1.5, "2"):
        with refused("threads"):
            wick.set_threads(wrong)
    assert wick.get_threads() == 3


def test_the_environment_gives_the_defaults() -> None:
    code = "import wick; print(wick.get_threads(), wick.get_target())"
    environment = os.environ | {"WICK_THREADS": "5", "WICK_TARGET": "portable"}
    assert run_python(code, env=environment) == "5 portable\n"


def lets_another_thread_run(call: Callable[[], object]) -> bool:
    """Python is told never to switch threads itself, so only the call can let the other run."""
    gate, ran = threading.Lock(), []
    gate.acquire()
    other = threading.Thread(target=lambda: ran.append(gate.acquire()))
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    try:
        other.start()
        gate.release()
        return any(call() is not None and ran for _ in range(5000))
    finally:
        sys.setswitchinterval(interval)
        other.join()


def test_long_calls_release_the_gil_and_short_ones_do_not() -> None:
    out = np.empty_like(x)
    assert lets_another_thread_run(lambda: wick.gelu(x, out=out))
    assert not lets_another_thread_run(lambda: wick.gelu(x[:16], out=out[:16]))


def test_the_thread_count_may_change_during_calls() -> None:
    expected = wick.gelu(x)
    with ThreadPoolExecutor(3) as pool:
        calls = [pool.submit(lambda: np.array_equal(wick.gelu(x), expected)) for _ in range(60)]
        for index, call in enumerate(calls):
            wick.set_threads(2 + index % 3)
            assert call.result()


def test_each_thread_has_its_own_errors() -> None:
    def fail(length: int) -> None:
        for _ in range(200):
            with refused(f"[{length}]"):
                wick.add(x[:length], x[:-1], out=x)

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(fail, [5001, 5002, 5003]))


def in_child(op: wick.Op, threads: int) -> Any:
    before = op(x)
    wick.set_threads(threads)  # which destroys a pool whose threads stayed in the parent
    return before, op(x)


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_forked_workers_after_a_threaded_call() -> None:
    wick.set_threads(2)
    jobs = [(wick.gelu, 3), (wick.compile(OPS_FILE).neg, 2)]
    expected = [op(x) for op, _ in jobs]
    with multiprocessing.get_context("fork").Pool(2) as pool:
        results = pool.starmap_async(in_child, jobs).get(timeout=120)
        with refused("exp: x is i64"):
            pool.apply_async(wick.exp, [np.arange(2)]).get(timeout=120)
    for pair, wanted in zip(results, expected, strict=True):
        np.testing.assert_array_equal(pair, [wanted, wanted])


def test_a_dask_cluster() -> None:
    libraries: Any = dask.array, distributed
    arrays, cluster = libraries
    blend = wick.compile(OPS_FILE).blend
    chunks = arrays.from_array(x, chunks=x.size // 8)
    graph = arrays.map_blocks(blend, chunks.map_blocks(wick.silu), chunks, weight=0.25)
    with (
        cluster.LocalCluster(
            n_workers=2,
            threads_per_worker=2,
            host="127.0.0.1",
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            dashboard_address=None,
        ) as workers,
        cluster.Client(workers) as client,
    ):
        assert np.array_equal(client.compute(graph).result(), blend(wick.silu(x), x, weight=0.25))
        with refused("exp: x is i64"):
            client.submit(wick.exp, np.arange(2)).result()
