"""How the examples write a file: whole or not at all, and never over one that they read."""

import contextlib
import os
import shutil
import signal
import sys
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path


def refuse_to_replace(output: Path, inputs: Iterable[Path]) -> None:
    for each in inputs:
        if output.is_file() and each.is_file() and output.samefile(each):
            raise OSError(f"the output {output} would replace the input {each}")


def exit_on_signals() -> None:
    """Lets `with` blocks clean up, as they do after Ctrl-C."""
    for number in (signal.SIGHUP, signal.SIGTERM):
        if signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, lambda caught, _: sys.exit(128 + caught))


@contextlib.contextmanager
def draft_of(path: Path) -> Iterator[Path]:
    """Where to write what replaces a file. A link stays one, and permissions are kept."""
    if path.exists() and not path.is_file():  # a device or a pipe
        yield path
        return
    if path.exists():
        path.open("ab").close()  # which fails if it is read-only
    target = Path(os.path.realpath(path))
    with tempfile.TemporaryDirectory(dir=target.parent) as folder:
        draft = Path(folder, target.name)
        yield draft
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
