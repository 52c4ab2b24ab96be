"""Quantized and packed weights."""

from __future__ import annotations

import math
import threading
from array import array
from collections.abc import Sequence
from numbers import Integral
from typing import TYPE_CHECKING, Any, cast

from wick import _core
from wick._core import Error, Op, Packed
from wick._cuda import CUDA_DEVICES
from wick._foreign import torch_of

if TYPE_CHECKING:
    from wick._compile import Sources

ops = _core.builtins()
builtin_formats: dict[str, Format] = {}
first_use = threading.Lock()


class Format(str):
    """A quantized format. It is its name, such as "q4_k", with a few facts."""

    doc: str
    block: int  # elements
    block_bytes: int
    gguf_type: int | None
    has_encoder: bool  # whether `quantize` can write it
    columns: tuple[int, ...] | None = None  # the column map, if it has one
    _handle: object
    _origin: Sources | None

    def __new__(
        cls,
        name: str,
        doc: str,
        block: int,
        block_bytes: int,
        gguf_type: int,
        has_encoder: bool,
        handle: object,
        origin: Sources | None,
    ) -> Format:
        self = super().__new__(cls, name)
        self.doc, self.block, self.block_bytes = doc, block, block_bytes
        self.gguf_type = gguf_type if gguf_type >= 0 else None
        self.has_encoder = has_encoder
        self._handle, self._origin = handle, origin
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        if self._origin is None:
            return find_format, ("unpickling", str(self))
        from wick._compile import module_of

        return getattr, (module_of(self._origin), str(self))

    @property
    def unmapped(self) -> Format:
        """The format of its blocks, with no column map."""
        return self

    def _handle_for(self, data: Any) -> object:
        return self._handle

    def _length(self, who: str, row_bytes: int) -> int:
        """The elements in a row of so many bytes."""
        if row_bytes % self.block_bytes:
            raise Error(
                f"{who}: data has rows of {row_bytes} bytes, "
                f"but a block of {self} takes {self.block_bytes}"
            )
        return row_bytes // self.block_bytes * self.block

    def _row_bytes(self, who: str, shape: tuple[int, ...]) -> int:
        if not shape or shape[-1] % self.block:
            raise Error(
                f"{who}: the shape is {shape}, "
                f"but a row of {self} must be a multiple of {self.block} elements"
            )
        return shape[-1] // self.block * self.block_bytes


class MappedFormat(Format):
    """A format with a column map, which so goes wherever the format does."""

    columns: tuple[int, ...]
    _unmapped: Format
    _handles: dict[int, object]  # for each GPU
    _sizes: tuple[int, int]  # of a row, in elements and in bytes

    def __new__(cls, base: Format, columns: Any) -> MappedFormat:
        try:
            entries = array("i", columns.tolist() if hasattr(columns, "tolist") else list(columns))
        except (TypeError, OverflowError) as error:
            raise Error(f"Quantized: columns must be a list of 32-bit integers: {error}") from None
        handle = _core.map_columns(base._handle, entries.tobytes(), -1)
        facts = base.doc, base.block, base.block_bytes, -1, False
        self = cast(MappedFormat, super().__new__(cls, f"{base}+map", *facts, handle, None))
        self.columns, self._unmapped, self._handles = tuple(entries), base, {}
        self._sizes = len(entries) - entries.count(-1), base._row_bytes("", (len(entries),))
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return MappedFormat, (self._unmapped, self.columns)

    def __eq__(self, other: object) -> bool:
        """Formats with different maps differ, although they have one name."""
        is_other_map = isinstance(other, MappedFormat) and other.columns != self.columns
        return not is_other_map and super().__eq__(other) is True

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __hash__(self) -> int:
        return super().__hash__()

    @property
    def unmapped(self) -> Format:
        return self._unmapped

    def _handle_for(self, data: Any) -> object:
        kind, gpu = data.__dlpack_device__() if hasattr(data, "__dlpack_device__") else (0, 0)
        if kind not in CUDA_DEVICES:
            return self._handle
        if gpu not in self._handles:
            entries = array("i", self.columns).tobytes()
            self._handles[gpu] = _core.map_columns(self._unmapped._handle, entries, gpu)
        return self._handles[gpu]

    def _length(self, who: str, row_bytes: int) -> int:
        if row_bytes != self._sizes[1]:
            raise Error(
                f"{who}: data has rows of {row_bytes} bytes, but the {len(self.columns)} entries "
                f"of its column map take {self._sizes[1]} in {self._unmapped}"
            )
        return self._sizes[0]

    def _row_bytes(self, who: str, shape: tuple[int, ...]) -> int:
        if shape[-1:] != self._sizes[:1]:
            raise Error(
                f"{who}: the shape is {shape}, "
                f"but the column map is for rows of {self._sizes[0]} elements"
            )
        return self._sizes[1]


def get_formats() -> dict[str, Format]:
    """The built-in quantized formats, by name."""
    if not builtin_formats:
        found = _core.formats()
        with first_use:  # formats are compared by identity, so only one thread's may be kept
            if not builtin_formats:
                builtin_formats.update(found)
    return dict(builtin_formats)


def find_format(who: str, name: object) -> Format:
    if isinstance(name, Format):
        return name
    known = get_formats()
    if not isinstance(name, str) or name not in known:
        raise Error(f"{who}: there is no format {name!r}; there are {' '.join(known) or 'none'}")
    return known[name]


def shape_in_bytes(who: str, shape: Sequence[int], format: Format) -> tuple[int, ...]:
    try:
        sizes = tuple(size.__index__() for size in shape)
    except (AttributeError, TypeError):
        raise Error(f"{who}: the shape must be a sequence of integers, not {shape!r}") from None
    if any(size < 0 for size in sizes):
        raise Error(f"{who}: the shape {sizes} has a negative size")
    return *sizes[:-1], format._row_bytes(who, sizes)


def is_integer(x: object) -> bool:
    return isinstance(x, Integral) and not isinstance(x, bool)


def cuts_blocks(index: tuple[Any, ...], rank: int) -> bool:
    """Whether an index does anything to the last axis. It must be one that gives a view."""
    left, last = rank, slice(None)
    for entry in index:
        if entry is ...:
            if left > 0:  # it takes in the rest, unless more follow
                left, last = 0, slice(None)
            continue
        if entry is not None and type(entry) not in (slice, int) and not is_integer(entry):
            raise Error(f"Quantized: an index is made of integers and slices, not {entry!r}")
        left, last = left - (entry is not None), entry
    return left <= 0 and last != slice(None)


class Quantized(_core.Blocks):
    """A weight in a quantized format, as a GGUF file holds it.

    `data` is an array of uint8, of any library and on any device, whose last axis holds the blocks
    of a row. It is not copied. Indexing any other axes, as in `q[:, a:b]`, gives a view.

    `columns` says which of the weight's columns each stored one holds, with -1 for padding. That
    map becomes part of the weight's `format`.
    """

    __slots__ = ("_format",)
    _format: Format

    def __new__(cls, data: Any, format: str, *, columns: Any = None) -> Quantized:
        found = find_format("Quantized", format)
        shape: Sequence[int] = getattr(data, "shape", ())
        if not str(getattr(data, "dtype", "")).endswith(("uint8", "u8")) or len(shape) == 0:
            raise Error("Quantized: data must be an array of uint8; for bytes, use frombuffer")
        if columns is not None:
            found = MappedFormat(found, columns)
        found._length("Quantized", shape[-1])
        self = super().__new__(cls, data, found._handle_for(data))
        self._format = found
        return self

    @classmethod
    def zeros(cls, shape: Sequence[int], format: str, device: Any = None) -> Quantized:
        """New blocks, such as a cache's: in NumPy, or in PyTorch if one of its devices is given."""
        found = find_format("zeros", format)
        sizes = shape_in_bytes("zeros", shape, found)
        if device is not None:
            import torch

            return cls(torch.zeros(sizes, dtype=torch.uint8, device=device), found)
        import numpy as np

        return cls(np.zeros(sizes, np.uint8), found)

    @classmethod
    def frombuffer(cls, data: Any, format: str, shape: Sequence[int]) -> Quantized:
        """Views bytes, a memory map or any other contiguous buffer, without a copy."""
        import numpy as np

        found = find_format("frombuffer", format)
        sizes = shape_in_bytes("frombuffer", shape, found)
        try:
            flat = np.frombuffer(data, np.uint8)
        except (TypeError, ValueError, BufferError) as error:
            raise Error(f"frombuffer: data must be a contiguous buffer: {error}") from error
        if flat.size != math.prod(sizes):
            raise Error(
                f"frombuffer: data has {flat.size} bytes, "
                f"but the shape {tuple(shape)} takes {math.prod(sizes)} in {found}"
            )
        try:
            return cls(flat.reshape(sizes), found)
        except (ValueError, OverflowError) as error:
            raise Error(f"frombuffer: the shape {tuple(shape)} is too large") from error

    @property
    def format(self) -> Format:
        return self._format

    @property
    def shape(self) -> tuple[int, ...]:
        """In elements."""
        *rows, row_bytes = self.data.shape
        return *rows, self._format._length("Quantized", row_bytes)

    @property
    def nbytes(self) -> int:
        return math.prod(self.data.shape)

    def tobytes(self) -> bytes:
        """The blocks, row after row."""
        import numpy as np

        data = self.data.cpu() if hasattr(self.data, "cpu") else self.data
        return (data if isinstance(data, np.ndarray) else np.from_dlpack(data)).tobytes()

    def __getitem__(self, index: Any) -> Quantized:
        if cuts_blocks(index if type(index) is tuple else (index,), len(self.data.shape)):
            raise Error("Quantized: the last axis holds blocks, so it cannot be indexed")
        view = _core.Blocks.__new__(Quantized, self.data[index], self._handle)
        view._format = self._format
        return view

    def __reduce__(self) -> tuple[Any, ...]:
        return Quantized, (self.data, self._format)

    def __repr__(self) -> str:
        return f"<wick.Quantized {self._format} {self.shape}>"


def find_op(name: str) -> Op:
    if name not in ops:
        raise Error(_core.why_missing(name) or f"pack: there is no op {name!r}")
    return ops[name]


def new_blocks(x: Any, format: Format) -> Quantized:
    if not hasattr(x, "shape"):
        raise Error(f"quantize: x must be an array, not {type(x).__name__}")
    sizes, torch = shape_in_bytes("quantize", x.shape, format), torch_of(x)
    if torch:
        return Quantized(torch.empty(sizes, dtype=torch.uint8, device=x.device), format)
    import numpy as np

    return Quantized(np.empty(sizes, np.uint8), format)


def quantize(
    x: Any, format: str | None = None, importance: Any = None, *, out: Quantized | None = None
) -> Quantized:
    """Encodes x in a format such as "q4_k", seeking the least squared error.

    `importance` is of f32, broadcasts to x, and weights each element's squared error. With `out`,
    which may be a view of some rows, the format may be left out.
    """
    if format is not None or not isinstance(out, Quantized):
        found = find_format("quantize", format)
        if out is None:
            out = new_blocks(x, found)
        elif not isinstance(out, Quantized) or out.format is not found:
            raise Error(f"quantize: out must be a Quantized in the format {found}, not {out!r}")
    find_op("quantize")(x, importance, out=out)
    return out


def pack(weight: Any, op: str | Op = "linear", **geometry: Any) -> Packed:
    """Copies a dense or quantized weight into the arrangement that an op runs fastest on.

    `geometry` is the parameters that calls will give, as in pack(w, op="conv2d", padding=1).
    """
    if not isinstance(op, str | Op):
        raise Error(f"pack: op must be an op or its name, not {type(op).__name__}")
    return _core.pack(weight, find_op(op) if isinstance(op, str) else op, geometry)
