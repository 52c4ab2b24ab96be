"""The `wick` command that is packaged with the module."""

import os
import signal
import sys

COMMAND = os.path.join(os.path.dirname(__file__), "bin", "wick")


def main() -> None:
    # Python ignores this signal, and the command would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    os.execv(COMMAND, [COMMAND, *sys.argv[1:]])


if __name__ == "__main__":
    main()
