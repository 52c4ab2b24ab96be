"""Finds a model: in a folder, in a GGUF file, or on the Hugging Face hub."""

import re
from pathlib import Path

from llama.checkpoint import Checkpoint
from llama.errors import ModelError
from llama.from_gguf import read_gguf
from llama.from_safetensors import read_folder

DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def download(name: str) -> Path:
    """`name` is OWNER/MODEL, or OWNER/MODEL/FILE.gguf."""
    import huggingface_hub as hub  # slow to import, and not needed for a file of one's own

    parts = re.fullmatch(r"(\w[\w.-]*/\w[\w.-]*)(?:/(.+\.gguf))?", name)
    if not parts or parts[1].endswith(".gguf"):
        raise ModelError(f"there is no file or folder {name}")
    try:
        if parts[2]:
            return Path(hub.hf_hub_download(parts[1], parts[2]))
        wanted = ["*.json", "*.jinja", "model*.safetensors"]
        return Path(hub.snapshot_download(name, allow_patterns=wanted, ignore_patterns="*/*"))
    except (OSError, ValueError) as error:
        raise ModelError(
            f"{name} is no file or folder, and the hub did not give it: {error}"
        ) from error


def find_model(name: str | Path) -> Path:
    return Path(name) if Path(name).exists() else download(str(name))


def files_of(model: Path) -> list[Path]:
    """Those that it may be read from."""
    endings = (".json", ".jinja", ".safetensors")
    return [model, *(each for each in model.glob("*") if each.suffix in endings)]


def read_checkpoint(name: str | Path) -> Checkpoint:
    path = find_model(name)
    if path.suffix == ".safetensors":
        raise ModelError(f"{path} holds only weights; give the folder that has its config.json")
    try:
        return read_folder(path) if path.is_dir() else read_gguf(path)
    except KeyError as error:
        raise ModelError(f"{path} does not give the model's {error.args[0]}") from error
