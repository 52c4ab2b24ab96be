"""ONNX Runtime as a peer: a model for each case, bound to the harness's memory."""

from functools import partial
from typing import Any

import numpy as np
import onnxruntime as ort
from onnx import NodeProto, TensorProto, helper, numpy_helper
from onnxruntime.capi.onnxruntime_pybind11_state import NotImplemented as NoKernel

from peers.case import DTYPE_NAMES, Case, Offer, Run, View, offer_from_python

NAMED_ALIKE = """add mul div pow where sqrt exp log sin cos tan asin acos atan sinh cosh tanh asinh
    acosh atanh erf relu sigmoid gelu softplus mish elu"""

# An operator, and its attributes.
OPERATORS: dict[str, tuple[str, dict[str, Any]]] = {
    **{name: (name.capitalize(), {}) for name in NAMED_ALIKE.split()},
    "trunc_div": ("Div", {}),
    "fmod": ("Mod", {"fmod": 1}),
    "maximum": ("Max", {}),
    "lt": ("Less", {}),
    "shift_right": ("BitShift", {"direction": "RIGHT"}),
    "gelu_tanh": ("Gelu", {"approximate": "tanh"}),
}

OPSETS = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
IR_VERSION = 10


def type_of(view: View) -> int:
    return int(helper.np_dtype_to_tensor_dtype(np.dtype(DTYPE_NAMES[view.dtype])))


class Graph:
    """ONNX tensors are contiguous, so a view is bound as the memory under it, and then a node."""

    def __init__(self) -> None:
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []
        self.bound: list[tuple[str, int, tuple[int, ...], int]] = []

    def node(self, operator: str, *inputs: str, **attributes: Any) -> str:
        name = f"node{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [name], **attributes))
        return name

    def constant(self, value: float, dtype: str) -> str:
        name = f"constant{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.array([value], dtype), name))
        return name

    def input(self, view: View) -> str:
        name, (lowest, highest) = f"input{len(self.bound)}", view.reach
        shape = view.shape[::-1] if view.is_transposed else view.shape
        shape = (highest - lowest + 1,) if view.step != 1 else shape
        self.bound.append((name, type_of(view), shape, view.address + lowest * view.size))
        if view.step != 1:
            bounds = (-lowest, 2**62 if view.step > 0 else -(2**62), 0, view.step)
            return self.node("Slice", name, *(self.constant(bound, "int64") for bound in bounds))
        return self.node("Transpose", name) if view.is_transposed else name

    def apply(self, op: str, inputs: list[str], case: Case) -> str | None:
        x = inputs[0]
        match op:
            case _ if op in OPERATORS:
                operator, attributes = OPERATORS[op]
                return self.node(operator, *inputs, **attributes)
            case "copy":
                return x if self.nodes else self.node("Identity", x)
            case "cast":
                return self.node("Cast", x, to=type_of(case.output))
            case "rsqrt":
                return self.node("Reciprocal", self.node("Sqrt", x))
            case "affine":
                scale, shift = case.params
                x = self.node("Mul", x, self.constant(scale, "float32"))
                return self.node("Add", x, self.constant(shift, "float32")) if shift else x
            case "silu" | "swiglu" | "silu_mul_add":
                if case.output.dtype == "f32":  # the fused form of x * sigmoid(alpha * x)
                    x = self.node("QuickGelu", x, alpha=1.0, domain="com.microsoft")
                else:
                    x = self.node("Mul", x, self.node("Sigmoid", x))
                for operator, operand in zip(("Mul", "Add"), inputs[1:], strict=False):
                    x = self.node(operator, x, operand)
                return x
        return None

    def model(self, output: str, view: View) -> bytes:
        inputs = [helper.make_tensor_value_info(*bound[:3]) for bound in self.bound]
        outputs = [helper.make_tensor_value_info(output, type_of(view), view.shape)]
        graph = helper.make_graph(self.nodes, "case", inputs, outputs, self.constants)
        model = helper.make_model(graph, opset_imports=OPSETS, ir_version=IR_VERSION)
        return bytes(model.SerializeToString())


class Peer:
    def __init__(self, threads: int) -> None:
        self.version = str(ort.__version__)
        self.threads = threads
        self.options = ort.SessionOptions()
        self.options.intra_op_num_threads = threads
        self.options.log_severity_level = 4
        # Otherwise its threads would spin through the next contender's turn.
        self.options.add_session_config_entry("session.force_spinning_stop", "1")

    def offers(self, case: Case) -> list[Offer]:
        return offer_from_python("ort", self.threads, case, self.prepare)

    def prepare(self, case: Case) -> Run | None:
        graph, view = Graph(), case.output
        output = graph.apply(case.op, [graph.input(each) for each in case.inputs], case)
        if output and case.then:
            output = graph.apply(case.then, [output], case)
        if not output:
            return None
        try:
            model = graph.model(output, view)
            session = ort.InferenceSession(model, self.options, ["CPUExecutionProvider"])
        except NoKernel:
            return None
        binding = session.io_binding()
        for name, dtype, shape, address in graph.bound:
            binding.bind_input(name, "cpu", 0, dtype, shape, address)
        binding.bind_output(output, "cpu", 0, type_of(view), view.shape, view.address)
        return partial(session.run_with_iobinding, binding)
