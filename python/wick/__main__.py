"""The `wick` command that is packaged with the module."""

import os
import signal
import sys

from wick import _core

# What CMake installed lies beside the extension, which in an editable install is not here.
PREFIX = os.path.dirname(_core.__file__)
COMMAND = os.path.join(PREFIX, "bin", "wick")


def main() -> None:
    # Python ignores this signal, and the command would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    os.execv(COMMAND, [COMMAND, *sys.argv[1:]])


if __name__ == "__main__":
    main()
