"""ONNX Runtime as a peer: a model for each case, bound to the harness's memory."""

from typing import Any

import numpy as np
import onnxruntime as ort

from peers.call import Call, family_function, offer_of
from peers.case import Case, Offer, Run, View, offer_from_python
from peers.ort_graph import Graph, type_of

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


class MapGraph(Graph):
    """A map's layout is part of its work, so a view is bound as its memory, and then a node."""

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


class Peer:
    def __init__(self, threads: int) -> None:
        self.version = str(ort.__version__)
        self.threads = threads
        self.options = ort.SessionOptions()
        self.options.intra_op_num_threads = threads
        self.options.log_severity_level = 4
        # Otherwise its threads would spin through the next contender's turn.
        self.options.add_session_config_entry("session.force_spinning_stop", "1")
        self.one = np.ones(2, np.float32)
        first, second = (View(self.one[i:].ctypes.data, "f32", 4, (1,), (1,)) for i in (0, 1))
        graph = Graph()
        self.idle = self.run(graph, [graph.node("Neg", graph.input(first))], (second,))

    def run(self, graph: Graph, names: list[str], outputs: tuple[View, ...]) -> Run | None:
        bound = [graph.bind(name, view) for name, view in zip(names, outputs, strict=True)]
        return graph.session(bound, self.options)

    def offers_for_call(self, call: Call) -> list[Offer]:
        function, graph = family_function(call, "ort"), Graph()
        last = function(call, graph) if function else None
        run = last and self.run(graph, [last] if isinstance(last, str) else last, call.outputs)
        return [offer_of("ort", self.threads, call, run, self.idle)] if run and self.idle else []

    def offers(self, case: Case) -> list[Offer]:
        return offer_from_python("ort", self.threads, case, self.prepare)

    def prepare(self, case: Case) -> Run | None:
        graph = MapGraph()
        output = graph.apply(case.op, [graph.input(each) for each in case.inputs], case)
        if output and case.then:
            output = graph.apply(case.then, [output], case)
        return self.run(graph, [output], (case.output,)) if output else None
