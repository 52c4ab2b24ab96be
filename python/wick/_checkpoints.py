"""Checkpoints that keep a weight's codes, scales and zeros in separate tensors."""

from __future__ import annotations

import functools
import json
from array import array
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from wick import _core
from wick._codes import to_codes
from wick._core import Error
from wick._foreign import torch_of
from wick._weights import Quantized

if TYPE_CHECKING:
    from wick._compile import Sources


def shortened(name: str) -> str:
    return name.rpartition(".")[2] if "." in name else name.removeprefix("_")


class Checkpoint(str):
    """Where a kind of checkpoint keeps a weight's parts. It is its name, such as "gptq"."""

    doc: str
    weight: str | None  # what the name of a joined weight ends in, if files hold it
    tensors: tuple[str, ...]
    settings: tuple[str, ...]
    _states: set[str]  # the names of the tensor that holds settings
    _handle: object
    _origin: Sources | None

    def __new__(
        cls,
        name: str,
        doc: str,
        weight: str | None,
        parts: tuple[tuple[tuple[str, ...], bool], ...],
        settings: tuple[str, ...],
        handle: object,
        origin: Sources | None,
    ) -> Checkpoint:
        self = super().__new__(cls, name)
        self.doc, self.weight, self._handle, self._origin = doc, weight, handle, origin
        self.tensors = tuple(each for names, _ in parts for each in names)
        self.settings = tuple(dict.fromkeys(map(shortened, settings)))
        self._states = {shortened(each) for names, is_state in parts if is_state for each in names}
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        if self._origin is None:
            return find_checkpoint, ("unpickling", str(self))
        from wick._compile import module_of

        return getattr, (module_of(self._origin), str(self))


builtin_checkpoints = functools.cache(_core.checkpoints)


def get_checkpoints() -> dict[str, Checkpoint]:
    """The built-in kinds of checkpoint, by name."""
    return dict(builtin_checkpoints())


def find_checkpoint(who: str, name: object) -> Checkpoint:
    if isinstance(name, Checkpoint):
        return name
    known = get_checkpoints()
    if not isinstance(name, str) or name not in known:
        names = " ".join(known) or "none"
        raise Error(f"{who}: there is no checkpoint {name!r}; there are {names}")
    return known[name]


def plain_part(name: str, x: Any) -> Any:
    """A row-major array on the CPU, with small floats as their codes."""
    if torch_of(x):
        x = x.detach().cpu().contiguous()
    elif hasattr(x, "flags") and not x.flags.c_contiguous:
        x = x.copy()
    return to_codes(name, x)[0]


def settings_in(checkpoint: Checkpoint, name: str, text: Any) -> dict[str, Any]:
    try:
        state = json.loads(bytes(text.tolist()))
        return {key: value for key, value in state.items() if key in checkpoint.settings}
    except (AttributeError, TypeError, ValueError, RecursionError) as error:
        raise Error(f"{checkpoint}: {name} must be the bytes of a JSON object: {error}") from None


def allocate(like: Any, rows: tuple[int, ...], row_bytes: int) -> Any:
    if torch := torch_of(like):
        return torch.empty((*rows, row_bytes), dtype=torch.uint8, device="cpu")
    import numpy as np

    return np.empty((*rows, row_bytes), np.uint8)


def quantized(data: Any, format: str, columns: bytes) -> Quantized:
    return Quantized(data, format, columns=array("i", columns) if columns else None)


def join(checkpoint: str, parts: Mapping[str, Any] | None = None, /, **named: Any) -> Quantized:
    """Copies one weight's tensors into a Quantized of [..., outputs, inputs], with equal values.

    They and any settings go by the checkpoint's own names, in `parts` or as keywords:
    join("gptq", qweight=..., qzeros=..., scales=..., g_idx=...). What is None is left out.
    """
    found = find_checkpoint("join", checkpoint)
    if not isinstance(parts, Mapping | None):
        raise Error(f"join: parts must be a mapping, not {type(parts).__name__}")
    tensors: dict[str, Any] = {}
    settings: dict[str, Any] = {}
    for name, x in {**(parts or {}), **named}.items():
        if not isinstance(name, str) or not name.isprintable():
            raise Error(f"join: {name!r} is not a name")
        if x is None:
            continue
        if shortened(name) in found._states:
            settings = settings_in(found, name, x) | settings
        elif name in found.settings or isinstance(x, int | float):
            settings[name] = x.tolist() if hasattr(x, "tolist") else x
        else:
            tensors[name] = x
    like: Any = next(iter(tensors.values()), None)
    data, format, is_builtin, columns = _core.join(
        found._handle,
        tuple((name, plain_part(name, x)) for name, x in tensors.items()),
        tuple(settings.items()),
        functools.partial(allocate, like),
    )
    if found._origin and not is_builtin:
        from wick._compile import module_of

        format = getattr(module_of(found._origin), format)
    return quantized(data.to(like.device) if torch_of(like) else data, format, columns)


class StoredParts(NamedTuple):
    """Where a file has the parts of a weight."""

    checkpoint: Checkpoint
    file: Mapping[str, Any]
    names: dict[str, str]  # in the file, by the checkpoint's own
    note: str  # the metadata that says how they are joined


class Joined(Quantized):
    """A weight from a file, which is saved as the parts that it had there."""

    __slots__ = ("_parts",)
    _parts: StoredParts

    def __new__(cls, weight: Quantized, parts: StoredParts) -> Joined:
        self = _core.Blocks.__new__(cls, weight.data, weight._handle)
        self._format, self._parts = weight.format, parts
        return self

    def _split(self, name: object) -> Iterator[tuple[str, Any]]:
        checkpoint, file, names, note = self._parts
        ending = checkpoint.weight or ""
        if not isinstance(name, str) or (ending and not f".{name}".endswith(f".{ending}")):
            raise Error(f"save: {name!r} is of {checkpoint}, so its name must end in .{ending}")
        parts = {own: file[whole] for own, whole in names.items()}
        settings = {key: value for key, value in json.loads(note).items() if key != "checkpoint"}
        is_writable = torch_of(self.data) is not None
        if is_writable and join(checkpoint, parts | settings).tobytes() != self.tobytes():
            raise Error(f"save: {name} has changed since it was joined from its parts")
        return ((name.removesuffix(ending) + own, x) for own, x in parts.items())
