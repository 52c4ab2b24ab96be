"""What a family builds a ggml graph with."""

import ctypes
import weakref
from ctypes import c_bool, c_int, c_int64, c_size_t, c_void_p
from typing import Any

import numpy as np
from numpy.typing import NDArray

from peers.case import DTYPE_NAMES, View

TYPES = {"f32": 0, "f16": 1, "i32": 26, "bf16": 30}
NUMPY_TYPES = {DTYPE_NAMES[name]: code for name, code in TYPES.items()}

PAGE = 4096
GRAPH_BYTES = 1 << 20


class InitParams(ctypes.Structure):
    _fields_ = (("mem_size", c_size_t), ("mem_buffer", c_void_p), ("no_alloc", c_bool))


def call(library: ctypes.CDLL, name: str, *arguments: Any, returns: Any = c_void_p) -> Any:
    function = library[f"ggml_{name}"]
    function.restype = returns
    result = function(*arguments)
    return c_void_p(result) if returns is c_void_p else result


class Graph:
    """Tensors over the harness's memory. The graph itself lives in `self.memory`."""

    def __init__(self, base: ctypes.CDLL, cpu: ctypes.CDLL) -> None:
        self.base, self.cpu = base, cpu
        self.memory = ctypes.create_string_buffer(GRAPH_BYTES)
        self.context = call(base, "init", InitParams(GRAPH_BYTES, ctypes.addressof(self.memory), 1))
        self.kept: list[object] = []  # what its nodes point to
        self.result_axes: tuple[int, ...] | None = None  # the output's, in the last node's order

    def node(self, name: str, *arguments: Any) -> Any:
        """Calls ggml_NAME. Wrap a float or a 64-bit integer in its ctypes class."""
        return call(self.base, name, self.context, *arguments)

    def new_tensor(self, code: int, shape: tuple[int, ...]) -> Any:
        """A tensor with no memory yet. Its shape is in NumPy's order."""
        sizes = (c_int64 * 4)(*(*reversed(shape), 1, 1, 1, 1)[:4])
        return self.node("new_tensor", code, 4, sizes)

    def place_at(self, tensor: Any, address: int, size: int) -> Any:
        start = c_void_p(address // PAGE * PAGE)
        buffer = call(self.base, "backend_cpu_buffer_from_ptr", start, c_size_t(size + PAGE))
        call(self.base, "backend_tensor_alloc", buffer, tensor, c_void_p(address))
        return tensor

    def input(self, x: View | NDArray[Any]) -> Any:
        """A view or an array. If it isn't row-major it is copied, untimed."""
        array = np.asarray(x.array() if isinstance(x, View) else x, order="C")
        self.kept.append(array)
        code = (
            x.gguf_type if isinstance(x, View) and x.block_bytes else NUMPY_TYPES[str(array.dtype)]
        )
        return self.place_at(self.new_tensor(code, x.shape), array.ctypes.data, array.nbytes)

    def allocate(self, buffer_type: Any = None) -> None:
        """Gives memory to every tensor that has none, for as long as the graph lasts."""
        kind = buffer_type or call(self.base, "backend_cpu_buffer_type")
        buffer = call(self.base, "backend_alloc_ctx_tensors_from_buft", self.context, kind)
        weakref.finalize(self, call, self.base, "backend_buffer_free", buffer)

    def values(self, node: Any, shape: tuple[int, ...]) -> NDArray[Any]:
        """A contiguous node's elements, as an output of this shape."""
        code = c_int.from_address(node.value).value  # a tensor starts with its type
        dtype = next(name for name, each in NUMPY_TYPES.items() if each == code)
        size = call(self.base, "nbytes", node, returns=c_size_t)
        memory = (ctypes.c_char * size).from_address(call(self.base, "get_data", node).value)
        axes = self.result_axes or tuple(range(len(shape)))
        array = np.frombuffer(memory, dtype).reshape([shape[axis] for axis in axes])
        return array.transpose(np.argsort(axes).tolist())
