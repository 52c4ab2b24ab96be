"""Lets `python examples/llama` run the package from any folder."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from llama.command import main

sys.exit(main())
