"""Tensor files, which the C library reads and writes."""

from __future__ import annotations

import functools
import importlib
import os
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from wick._checkpoints import Joined, StoredParts, find_checkpoint, quantized
from wick._codes import CODE_TYPES, from_codes, to_codes
from wick._core import Error
from wick._foreign import dtype_name, torch_of
from wick._metadata import encode_name, item_of, value_of
from wick._weights import Quantized, is_integer

if TYPE_CHECKING:
    from wick import _files_core
    from wick._compile import Module


@functools.cache
def load_core(who: str) -> None:
    global _files_core
    try:
        _files_core = importlib.import_module("wick._files_core")
    except ModuleNotFoundError:
        raise Error(
            f"{who}: this Wick was built without tensor files. Install jansson and libzip "
            "(Debian: libjansson-dev libzip-dev), and then Wick again"
        ) from None
    except ImportError as error:
        raise Error(f"{who}: tensor files need jansson and libzip: {error}") from error


def encode_path(who: str, path: str | os.PathLike[str]) -> bytes:
    try:
        encoded = os.fsencode(path)
    except (TypeError, UnicodeError):
        encoded = b"\0"
    if b"\0" in encoded:
        raise Error(f"{who}: {path!r} is not a path")
    return encoded


class MissingTensor(Error, KeyError):
    __str__ = Error.__str__


class TensorInfo(NamedTuple):
    """What a file's header says of a tensor."""

    type: str  # its dtype or format, or the file's word for one that Wick lacks
    shape: tuple[int, ...] | None
    nbytes: int
    problem: str | None  # why it cannot be read


class TensorFile(Mapping[str, Any]):
    """What `wick.load` gives: a file's tensors by name, each read when it is asked for."""

    def __init__(self, path: str, file: _files_core.File, module: Module | None, torch: Any):
        self._path, self._file, self._module, self._torch = path, file, module, torch
        self._indices = {name: index for index, name in enumerate(file.names())}

    @property
    def type(self) -> str:
        """One of "npy", "npz", "safetensors", "gguf" and "pt"."""
        return self._file.type

    @functools.cached_property
    def metadata(self) -> dict[str, Any]:
        """Strings, numbers and lists of them. GGUF's numbers are NumPy's, to keep their dtypes."""
        return {item[0]: value_of(item, self.type == "gguf") for item in self._file.metadata()}

    @functools.cached_property
    def stored(self) -> TensorFile:
        """The same file with no weights joined."""
        return TensorFile(self._path, self._file.stored(), self._module, self._torch)

    def describe(self, name: str) -> TensorInfo:
        """A tensor's type, shape and size, without reading it."""
        return TensorInfo(*self._file.describe(self._index_of(name)))

    def codes(self, name: str) -> Any:
        """The bytes of an f8e8m0, f4e2m1 or quantized tensor as they are stored, in uint8."""
        array, coding, _ = self._view(name)
        if coding is None:
            raise Error(f"codes: {name} is {self.describe(name).type}, which has none")
        return array

    def _index_of(self, name: str) -> int:
        if name not in self._indices:
            raise MissingTensor(f"{self._path}: there is no tensor {name!r}")
        return self._indices[name]

    def _view(self, name: str) -> tuple[Any, str | None, bytes]:
        array, coding, columns = self._file.view(self._index_of(name))
        array = self._torch.utils.dlpack.from_dlpack(array) if self._torch else array
        return array, coding, columns

    def __getitem__(self, name: str) -> Any:
        array, coding, columns = self._view(name)
        if coding is None:
            return array
        if coding in CODE_TYPES.values():
            return from_codes(name, array, coding)
        format = coding.removesuffix("+map")
        weight = quantized(array, getattr(self._module, format, format), columns)
        parts = self._parts(name)
        return Joined(weight, parts) if parts else weight

    def _parts(self, name: str) -> StoredParts | None:
        found = self._file.describe_parts(self._index_of(name))
        if not found:
            return None
        checkpoint = find_checkpoint("load", getattr(self._module, found[0], found[0]))
        stem = len(name) - len(checkpoint.weight or "")
        return StoredParts(
            checkpoint, self.stored, {each[stem:]: each for each in found[1]}, found[2]
        )

    def __contains__(self, name: object) -> bool:
        return name in self._indices

    def __iter__(self) -> Iterator[str]:
        return iter(self._indices)

    def __len__(self) -> int:
        return len(self._indices)

    def __reduce__(self) -> tuple[Any, ...]:
        raise Error("an open file cannot be pickled; pickle its path, or dict() of it")

    def __repr__(self) -> str:
        return f"<wick.TensorFile {self._path!r}: {self.type}, {len(self)} tensors>"


def path_of(module: Module | None) -> bytes:
    if module is None:
        return b""
    from wick._compile import Module, entry

    if not isinstance(module, Module):
        raise Error(f"load: module must come from wick.compile, not be {type(module).__name__}")
    return os.fsencode(entry(module._sources, ".so"))


def load(
    path: str | os.PathLike[str],
    library: Literal["numpy", "torch"] = "numpy",
    *,
    join: bool | str = True,
    raw: object = None,
    module: Module | None = None,
) -> TensorFile:
    """Maps a .safetensors, .gguf, .pt, .npy or .npz file, an index of shards, or a model's folder.

    The result maps names to arrays or Quantized weights, which view the file and keep it open.
    NumPy's are read-only; writing to PyTorch's changes only this process's memory. `raw` is the
    dtype of an .npy file's raw elements, such as "bf16". `module` has formats of your own.

    A weight that is kept in parts, as GPTQ's are, is joined when it is asked for. `join` may be
    False, or the checkpoint that such weights are, such as "gptq_v2", whatever a config says.
    """
    load_core("load")
    if library not in ("numpy", "torch"):
        raise Error(f"load: the library must be 'numpy' or 'torch', not {library!r}")
    try:
        package = importlib.import_module(library)
    except ImportError as error:
        raise Error(f"load: the arrays would be those of {library}: {error}") from error
    try:
        dtype = raw if raw is None or isinstance(raw, str) else dtype_name(raw)
    except Error as error:
        raise Error(f"load: raw {error}") from None
    torch = package if library == "torch" else None
    module_path, checkpoint = path_of(module), None
    if not isinstance(join, bool):
        checkpoint = find_checkpoint("load", vars(module).get(str(join), join) if module else join)
    file = _files_core.File(
        encode_path("load", path), module_path, dtype, bool(torch), bool(join), checkpoint
    )
    return TensorFile(os.fsdecode(path), file, module, torch)


def tensor_of(name: str, x: Any) -> tuple[bytes, Any, str | None]:
    encoded = encode_name("name", name)
    data = x.data if isinstance(x, Quantized) else x
    if not hasattr(data, "__dlpack__") and not hasattr(data, "dtype"):
        raise Error(f"save: {name} must be an array or a Quantized, not {type(x).__name__}")
    if torch_of(data) and (data.requires_grad or data.is_cuda):
        data = data.detach().cpu()
        x = Quantized(data, x.format) if isinstance(x, Quantized) else data
    return encoded, *to_codes(name, x)


def kept_metadata(path: bytes, tensors: object) -> dict[str, Any]:
    if not isinstance(tensors, TensorFile) or tensors.type != _files_core.type_of_path(path):
        return {}
    parts = ("split.no", "split.count", "split.tensors.count")  # the new file is whole
    return {key: value for key, value in tensors.metadata.items() if key not in parts}


def split_weights(named: Mapping[str, Any], notes: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    """The tensors, with each weight that a file had in parts as those parts again."""
    for name in named:
        x = named[name]
        if isinstance(x, Joined):
            yield from x._split(name)
            notes[f"wick.checkpoint.{name}"] = x._parts.note
        else:
            yield name, x


def save(
    path: str | os.PathLike[str],
    tensors: Any,
    metadata: Mapping[str, Any] | None = None,
    *,
    shard_bytes: int | None = None,
) -> None:
    """Writes arrays and Quantized weights by name, or one array, whole or not at all.

    The path ends in .safetensors, .gguf, .npz or .npy; NAME.safetensors.index.json writes shards of
    at most `shard_bytes`. It may be the file that the tensors are from. What `load` gave keeps its
    metadata in a file of the same type, unless other is given.
    """
    load_core("save")
    encoded = encode_path("save", path)
    metadata = kept_metadata(encoded, tensors) if metadata is None else metadata
    if not isinstance(metadata, Mapping):
        raise Error(f"save: metadata must be a mapping, not {type(metadata).__name__}")
    if shard_bytes is not None and not (is_integer(shard_bytes) and 0 < shard_bytes < 1 << 63):
        raise Error(f"save: shard_bytes must be a positive integer, not {shard_bytes!r}")
    named = tensors if isinstance(tensors, Mapping) else {"array": tensors}
    notes: dict[str, Any] = {}
    holds_parts = _files_core.type_of_path(encoded) == "safetensors"
    items = list(split_weights(named, notes) if holds_parts else named.items())
    _files_core.write(
        encoded,
        tuple(tensor_of(name, x) for name, x in items),
        tuple(item_of(key, value) for key, value in {**metadata, **notes}.items()),
        shard_bytes or 0,
    )
