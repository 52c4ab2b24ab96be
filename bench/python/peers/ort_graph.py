"""What a family builds an ONNX model with."""

from typing import Any

import numpy as np
import onnxruntime as ort
from numpy.typing import NDArray
from onnx import NodeProto, TensorProto, helper, numpy_helper
from onnxruntime.capi.onnxruntime_pybind11_state import NotImplemented as NoKernel

from peers.case import DTYPE_NAMES, Run, View

OPSETS = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
IR_VERSION = 10

Bound = tuple[str, int, tuple[int, ...], int]  # a name, a type, a shape and an address


def type_of(view: View) -> int:
    return int(helper.np_dtype_to_tensor_dtype(np.dtype(DTYPE_NAMES[view.dtype])))


class Graph:
    """Values go by name. ONNX tensors are row-major, so any other view is copied, untimed."""

    def __init__(self) -> None:
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []
        self.bound: list[Bound] = []
        self.arrays: list[NDArray[Any]] = []

    def node(self, operator: str, *inputs: str, **attributes: Any) -> str:
        return self.nodes_of(1, operator, *inputs, **attributes)[0]

    def nodes_of(self, count: int, operator: str, *inputs: str, **attributes: Any) -> list[str]:
        """The same, for an operator with several outputs."""
        names = [f"node{len(self.nodes)}_{index}" for index in range(count)]
        self.nodes.append(helper.make_node(operator, inputs, names, **attributes))
        return names

    def constant(self, values: Any, dtype: str | None = None) -> str:
        """A weight, which the runtime may pack, or a list such as axes."""
        name = f"constant{len(self.constants)}"
        array = values.array() if isinstance(values, View) else values
        self.constants.append(numpy_helper.from_array(np.ascontiguousarray(array, dtype), name))
        return name

    def bind(self, name: str, view: View) -> Bound:
        self.arrays.append(np.asarray(view.array(), order="C"))
        return name, type_of(view), view.shape, self.arrays[-1].ctypes.data

    def input(self, view: View) -> str:
        self.bound.append(self.bind(f"input{len(self.bound)}", view))
        return self.bound[-1][0]

    def session(self, outputs: list[Bound], options: Any) -> Run | None:
        """A run on the bound memory, or None if there is no kernel for these dtypes."""
        inputs = [helper.make_tensor_value_info(*bound[:3]) for bound in self.bound]
        results = [helper.make_tensor_value_info(*bound[:3]) for bound in outputs]
        graph = helper.make_graph(self.nodes, "case", inputs, results, self.constants)
        model = helper.make_model(graph, opset_imports=OPSETS, ir_version=IR_VERSION)
        try:
            session = ort.InferenceSession(
                model.SerializeToString(), options, ["CPUExecutionProvider"]
            )
        except NoKernel:
            return None
        binding = session.io_binding()
        for bind, (name, *layout) in [
            *((binding.bind_input, bound) for bound in self.bound),
            *((binding.bind_output, bound) for bound in outputs),
        ]:
            bind(name, "cpu", 0, *layout)
        written = self.arrays[len(self.arrays) - len(outputs) :]

        def run(_kept: object = self.arrays) -> object:
            session.run_with_iobinding(binding)
            return written

        return run
