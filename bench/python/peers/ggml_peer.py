"""ggml as a peer. Python builds each graph and its plan; the harness then calls ggml directly."""

import ctypes
import os
from ctypes import c_bool, c_char, c_float, c_int, c_int64, c_size_t, c_uint32, c_void_p
from pathlib import Path
from typing import Any

from peers.call import Call, deliver, family_function
from peers.case import LARGE, Case, Native, Offer, Run, View
from peers.ggml_graph import TYPES, Graph, call

FLOATS = ("f32", "f16", "bf16")

# Not gelu_tanh: ggml reads that from a table of halves, which the harness would call wrong.
FUNCTIONS = {
    **{name: name for name in "add mul div sqrt exp expm1 log sin cos tanh".split()},
    **{name: name for name in "relu sigmoid silu softplus elu".split()},
    "gelu": "gelu_erf",
    "swiglu": "swiglu_split",
    "silu_mul_add": "swiglu_split",
}

ROW = 4096  # ggml shares rows among threads, so a long vector is given to it as rows


class Plan(ctypes.Structure):
    _fields_ = (("work_size", c_size_t), ("work_data", c_void_p), ("rest", c_char * 128))


class PoolParams(ctypes.Structure):
    _fields_ = (
        ("cpumask", c_bool * 512),
        ("n_threads", c_int),
        ("priority", c_int),
        ("poll", c_uint32),
        ("rest", c_char * 64),
    )


class MapGraph(Graph):
    def __init__(self, base: ctypes.CDLL, cpu: ctypes.CDLL, case: Case) -> None:
        super().__init__(base, cpu)
        is_plain = all(view.strides == (1,) for view in case.inputs)
        self.as_rows = is_plain and case.output.count % ROW == 0

    def place(self, tensor: Any, view: View) -> Any:
        return self.place_at(tensor, view.address, len(view.memory()))

    def tensor(self, view: View) -> Any:
        rows, columns = (1, *view.shape)[-2:]
        if self.as_rows:
            rows, columns = columns // ROW, ROW
        elif view.is_transposed:
            rows, columns = columns, rows
        elif view.step > 1:
            columns = view.reach[1] + 1
        tensor = self.node("new_tensor_2d", TYPES[view.dtype], c_int64(columns), c_int64(rows))
        self.place(tensor, view)
        if view.step > 1:
            column = c_int64(1), c_int64(view.count), c_size_t(view.step * view.size), c_size_t(0)
            tensor = self.node("view_2d", tensor, *column)
        return self.node("transpose", tensor) if view.is_transposed or view.step > 1 else tensor

    def result(self, case: Case) -> Any:
        """The last node, or None if ggml has no such op."""
        first, inputs = case.inputs[0], [self.tensor(view) for view in case.inputs]
        if case.op in ("copy", "cast"):
            return self.node("cpy", inputs[0], self.tensor(case.output))
        if case.op == "affine":
            scaled = self.node("scale_bias", inputs[0], *map(c_float, case.params))
            return self.place(scaled, case.output)
        if case.op not in FUNCTIONS or first.dtype not in FLOATS:
            return None
        if first.is_transposed or first.step > 1:  # only a sum's second term may be strided
            inputs.reverse()
        node = self.place(self.node(FUNCTIONS[case.op], *inputs[:2]), case.temporary or case.output)
        if case.then:
            return self.place(self.node(FUNCTIONS[case.then], node), case.output)
        return self.node("add_inplace", node, inputs[2]) if len(inputs) == 3 else node


class Peer:
    def __init__(self, threads: int) -> None:
        folder = Path(os.environ.get("WICK_GGML") or "WICK_GGML is not set")
        builds = {path.stem: path for path in sorted(folder.glob("libggml-cpu*.so"))}
        if not builds:
            raise ImportError(f"no libggml-cpu*.so: {folder}")
        self.base = ctypes.CDLL(str(folder / "libggml-base.so"))
        # Of several builds, each scores itself for this CPU, as ggml's own loader has it do.
        scores = {
            name: getattr(ctypes.CDLL(str(path)), "ggml_backend_score", int)()
            for name, path in builds.items()
        }
        best = max(scores, key=scores.__getitem__)
        self.cpu = ctypes.CDLL(str(builds[best]))
        self.cpu.ggml_cpu_init()
        self.pools = {count: self.start_pool(count) for count in {1, threads}}
        packages = [path.name.removesuffix(".tar.gz") for path in folder.glob("../llama*.tar.gz")]
        self.version = " from ".join([best, *packages])

    def start_pool(self, threads: int) -> Any:
        params = PoolParams()
        call(self.base, "threadpool_params_init", ctypes.byref(params), threads)
        if params.n_threads != threads:
            raise ImportError("this ggml lays out its structs in another way")
        params.poll = 0  # otherwise its threads would spin through the next contenders' turns
        return call(self.cpu, "threadpool_new", ctypes.byref(params))

    def offers(self, case: Case) -> list[Offer]:
        views = (*case.inputs, case.output)
        if any(view.dtype not in TYPES or view.step < 0 for view in views):
            return []
        builder = MapGraph(self.base, self.cpu, case)
        result = builder.result(case)
        return self.offers_of(builder, [result], case.output.count >= LARGE) if result else []

    def offers_for_call(self, case: Call) -> list[Offer]:
        function, builder = family_function(case, "ggml"), Graph(self.base, self.cpu)
        last = function(case, builder) if function else None
        if not last:
            return []
        results = last if isinstance(last, list) else [last]
        is_large = any(view.count >= LARGE for view in case.inputs)
        builder.allocate()

        def collect() -> None:
            pairs = zip(results, case.outputs, strict=True)
            deliver([builder.values(node, view.shape) for node, view in pairs], case)

        is_written = case.outputs[0].block_bytes > 0  # an encoder has no node for its output
        return self.offers_of(builder, results, is_large, None if is_written else collect)

    def offers_of(
        self, builder: Graph, results: list[Any], is_large: bool, collect: Run | None = None
    ) -> list[Offer]:
        """On all threads; and unless the case is large, on one as well."""
        graph = builder.node("new_graph")
        for result in results:
            call(self.base, "build_forward_expand", graph, result)
        counts = [max(self.pools)] if is_large else list(self.pools)
        return [self.offer(builder, graph, count, collect) for count in counts]

    def offer(self, builder: Graph, graph: c_void_p, threads: int, collect: Run | None) -> Offer:
        plan = call(self.cpu, "graph_plan", graph, threads, self.pools[threads], returns=Plan)
        workspace = ctypes.create_string_buffer(plan.work_size + 1)
        plan.work_data = ctypes.addressof(workspace)
        compute = ctypes.cast(self.cpu.ggml_graph_compute, c_void_p).value
        native = Native(compute or 0, graph.value or 0, ctypes.addressof(plan))
        return Offer("ggml", threads, native, keeps=(builder, plan, workspace), collect=collect)
