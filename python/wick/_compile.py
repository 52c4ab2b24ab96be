"""wick.compile: runs the packaged `wick build`, and keeps what it makes by content.

Which files a template requires is known only once it has run. So the cache holds two things: for
each root file's content, the files that it required last time; and for the content of all of
those together, the module.
"""

import contextlib
import fcntl
import functools
import hashlib
import os
import re
import subprocess
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from subprocess import DEVNULL, PIPE
from typing import IO, TYPE_CHECKING, NamedTuple

from wick import _core, get_target
from wick.__main__ import COMMAND, PREFIX
from wick._core import Error, Op

HOME = Path(PREFIX, "share", "wick")
HOME_PARTS = ("gen", "templates", "kernels", "runtime/include")

# A library cannot take over signals, so another process cleans up. It is told the id of each build
# as that starts, and an empty line as it ends. Then it stops any, and removes its arguments.
JANITOR = """
while read -r line && [ "$line" != end ]; do build=$line; done
[ -z "$build" ] || kill "$build"
command -p rm -rf "$@"
"""


class Sources(NamedTuple):
    """Everything needed to build a module again, anywhere. Paths start from a common folder."""

    root: str
    files: tuple[tuple[str, bytes], ...]


class Module:
    """The ops of a template file, as attributes."""

    def __init__(self, sources: Sources, ops: dict[str, Op]) -> None:
        self._sources = sources
        self.__dict__.update(ops)

    def __reduce__(self) -> tuple[object, ...]:
        return module_of, (self._sources,)

    def __repr__(self) -> str:
        names = ", ".join(name for name in vars(self) if not name.startswith("_"))
        return f"<wick module {self._sources.root}: {names}>"

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Op: ...


loaded: dict[Sources, Module] = {}


def digest(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:32]


@functools.cache
def toolchain() -> str:
    """Stands for this Wick on this CPU. Its version alone would miss a changed template."""
    paths = sorted(path for part in HOME_PARTS for path in (HOME / part).rglob("*"))
    content = hashlib.sha256()
    for path in [Path(COMMAND), *filter(Path.is_file, paths)]:
        content.update(path.read_bytes())
    return digest(_core.version, get_target(), content.digest())


def cache_folder() -> Path:
    base = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    folder = Path(os.environ.get("WICK_CACHE") or Path(base, "wick"), "modules").absolute()
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder


def entry(content: object, suffix: str) -> Path:
    return cache_folder() / (digest(toolchain(), content) + suffix)


@contextlib.contextmanager
def locked(path: Path) -> Iterator[None]:
    """Only saves work: every entry appears by a rename, so a file system without locks is safe."""
    with path.open("a") as file:
        with contextlib.suppress(OSError):
            fcntl.flock(file, fcntl.LOCK_EX)
        try:
            yield
        finally:  # closing would not unlock it, if another thread has forked meanwhile
            with contextlib.suppress(OSError):
                fcntl.flock(file, fcntl.LOCK_UN)


class Workshop:
    """A temporary folder, from which files can be renamed into the cache."""

    def __init__(self, folder: Path, janitor: IO[bytes]) -> None:
        self.folder, self.janitor = folder, janitor

    def run(self, *line: str | Path) -> str:
        """Gives what a command says on stderr. If SIGCHLD is ignored, there is no status."""
        with subprocess.Popen(line, stdin=DEVNULL, stdout=DEVNULL, stderr=PIPE) as child:
            try:
                self.janitor.write(b"%d\n" % child.pid)
                return child.communicate()[1].decode(errors="replace").strip()
            finally:
                child.terminate()  # if it is still running, this lets it clean up
                child.wait()
                self.janitor.write(b"\n")


@contextlib.contextmanager
def workshop(lock: Path) -> Iterator[Workshop]:
    """Holds a lock meanwhile. Nothing is left of either, even if this process is killed."""
    folder = lock.with_name(f"partial-{os.urandom(8).hex()}")
    line = ("/bin/sh", "-c", JANITOR, "janitor", folder, lock)
    with subprocess.Popen(
        line, bufsize=0, stdin=PIPE, stderr=DEVNULL, start_new_session=True
    ) as janitor:
        assert janitor.stdin
        try:
            with locked(lock):
                folder.mkdir()
                yield Workshop(folder, janitor.stdin)
        finally:  # a forked child may have the pipe too, so closing it is not enough
            janitor.stdin.write(b"end\n")


@contextlib.contextmanager
def as_error() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise Error(f"compile: {error}") from error


def build(root: Path, shop: Workshop) -> list[Path]:
    """Makes module.so in the workshop, and lists the files that went into it."""
    module, depfile = shop.folder / "module.so", shop.folder / "module.d"
    depfile.unlink(missing_ok=True)  # it appears last, and only if all went well
    outputs = ("-o", module, "--depfile", depfile)
    message = shop.run(COMMAND, "build", root, "--targets", "native", *outputs)
    if not depfile.exists():
        raise Error(message or "compile: `wick build` was killed")
    rule = os.fsdecode(depfile.read_bytes()).removesuffix("\n")
    words = re.split(r"(?<!\\) ", rule)[1:]
    return [Path(re.sub(r"\\([ #])|\$(\$)", r"\1\2", word)) for word in words]


def read_sources(root: Path, required: Iterable[Path]) -> Sources:
    """Those of the files that exist, and any that `require` would now find in their place."""
    paths = {root, *required}
    names = {os.path.relpath(path, root.parent) for path in paths - {root}}
    paths |= {Path(os.path.normpath(path.parent / name)) for path in paths for name in names}
    present = sorted(path for path in paths if path == root or path.is_file())
    top = os.path.commonpath([path.parent for path in present])
    files = tuple((os.path.relpath(path, top), path.read_bytes()) for path in present)
    return Sources(os.path.relpath(root, top), files)


def load(sources: Sources) -> Module:
    if sources not in loaded:
        module = Module(sources, _core.load(entry(sources, ".so"), sources))
        loaded.setdefault(sources, module)  # another thread may have been first
    return loaded[sources]


def keep(module: Path, sources: Sources) -> None:
    """Adds a checksum at the end, since loading a file that was cut short would be a crash."""
    content = module.read_bytes()
    module.write_bytes(content + hashlib.sha256(content).digest())
    module.replace(entry(sources, ".so"))


def load_if_built(sources: Sources) -> Module | None:
    if sources in loaded:
        return loaded[sources]
    path, size = entry(sources, ".so"), hashlib.sha256().digest_size
    content = path.read_bytes() if path.exists() else b""
    if hashlib.sha256(content[:-size]).digest() == content[-size:]:
        with contextlib.suppress(Error):  # one that is refused, as for its ABI, is built again
            return load(sources)
    return None


def compile_file(path: str | os.PathLike[str]) -> Module:
    root = Path(path).parent.resolve() / Path(path).name  # so that ".." means what it seems to
    with as_error():
        listing = entry((root.name, root.read_bytes()), ".requires")

        def cached() -> Module | None:
            names = listing.read_bytes().split(b"\0") if listing.exists() else []
            required = [Path(os.path.normpath(root.parent / os.fsdecode(name))) for name in names]
            return load_if_built(read_sources(root, required)) if names else None

        if module := cached():
            return module
        with workshop(listing.with_suffix(".lock")) as shop:
            return cached() or build_file(root, listing, shop)


def build_file(root: Path, listing: Path, shop: Workshop) -> Module:
    while True:  # until no file changes during the build, or the key might not be the module's
        start = time.time()
        required = build(root, shop)
        sources = read_sources(root, required)
        if not any(start <= path.stat().st_ctime <= time.time() for path in required):
            break
    names = (os.fsencode(os.path.relpath(path, root.parent)) for path in required)
    (shop.folder / "requires").write_bytes(b"\0".join(names))
    keep(shop.folder / "module.so", sources)
    (shop.folder / "requires").replace(listing)
    return load(sources)


def module_of(sources: Sources) -> Module:
    """The module that a pickle describes, built from its text if this machine has not got it."""
    with as_error():
        if module := load_if_built(sources):
            return module
        with workshop(entry(sources, ".lock")) as shop:
            return load_if_built(sources) or build_sources(sources, shop)


def build_sources(sources: Sources, shop: Workshop) -> Module:
    for name, text in sources.files:
        path = shop.folder / "sources" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text)
    build(shop.folder / "sources" / sources.root, shop)
    keep(shop.folder / "module.so", sources)
    return load(sources)
