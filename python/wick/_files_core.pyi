from typing import Any, TypeAlias, final

from typing_extensions import Self

# The key; whether it is an array; its count; the dtype of numbers; and strings, or else bytes.
_Item: TypeAlias = tuple[Any, bool, int, str | None, Any]

@final
class File:
    def __new__(
        cls,
        path: bytes,
        module: bytes,
        raw: str | None,
        is_for_torch: bool,
        joins: bool,
        checkpoint: str | None,
        /,
    ) -> Self: ...
    @property
    def type(self) -> str: ...
    def names(self) -> tuple[str, ...]: ...
    def describe(self, index: int, /) -> tuple[str, tuple[int, ...] | None, int, str | None]: ...
    def view(self, index: int, /) -> tuple[Any, str | None, bytes]: ...
    def describe_parts(self, index: int, /) -> tuple[str, tuple[str, ...], str] | None: ...
    def stored(self) -> File: ...
    def metadata(self) -> tuple[_Item, ...]: ...

def type_of_path(path: bytes, /) -> str | None: ...
def write(
    path: bytes,
    tensors: tuple[tuple[bytes, Any, str | None], ...],
    metadata: tuple[_Item, ...],
    shard_bytes: int,
    /,
) -> None: ...
