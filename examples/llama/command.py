"""Generates text with a model of the Llama family. With no prompt, it holds a conversation."""

import argparse
import math
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import wick
from llama.errors import ModelError
from llama.model import DEFAULT_CONTEXT, Llama
from llama.sampling import Sampler, generate
from llama.sources import DEFAULT_MODEL, files_of, find_model, read_checkpoint
from llama.text import Message, Text
from llama.to_gguf import write_gguf
from saving import exit_on_signals, refuse_to_replace

CACHE_DTYPES = {"f16": "float16", "f32": "float32", "q8_0": "q8_0"}


def between(kind: type[int | float], low: float, high: float = math.inf) -> Callable[[str], float]:
    def number(word: str) -> float:
        if not low <= kind(word) <= high:
            raise argparse.ArgumentTypeError(f"{word} is not from {low} to {high}")
        return kind(word)

    return number


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="llama", description=__doc__)
    add, known = parser.add_argument, wick.get_formats().values()
    formats = ["none", *(each for each in known if each.has_encoder and each.gguf_type)]
    add("prompt", nargs="?", help="a message to the model; - reads it from the standard input")
    add("--model", default=DEFAULT_MODEL, help="a folder, a GGUF file, or a name on the hub")
    add("--format", choices=formats, help="for float weights (q8_0; for a GGUF file, none)")
    add("--raw", action="store_true", help="continue the prompt, without the chat template")
    add("--system", help="the conversation's system message")
    add("--max-tokens", type=between(int, 1), default=512, help="of a reply (%(default)s)")
    add("--temperature", type=between(float, 0, 100), default=0.7, help="0 is greedy (%(default)s)")
    add("--top-k", type=between(int, 0), default=40, help="0 sets no limit (%(default)s)")
    add("--top-p", type=between(float, 0, 1), default=0.9, help="(%(default)s)")
    add("--seed", type=int, help="makes sampling repeat")
    add("--context", type=between(int, 1), help=f"tokens that the cache holds ({DEFAULT_CONTEXT})")
    add("--cache-dtype", choices=CACHE_DTYPES, default="f16", help="(%(default)s)")
    add("--threads", type=between(int, 1), default=0, help="by default, one for each CPU")
    add("--save", type=Path, metavar="FILE.gguf", help="write the model as GGUF, and stop")
    options = parser.parse_args()
    if options.raw and (options.prompt is None or options.system):
        parser.error("--raw needs a prompt, and takes no --system")
    return options


def reply(model: Llama, text: Text, prompt: list[int], sampler: Sampler, limit: int) -> str:
    """Prints the text as it comes, and then the speeds on the standard error."""
    times, cached = [time.perf_counter()], model.rewind(prompt)

    def tokens() -> Iterator[int]:
        for token in generate(model, prompt, sampler):
            times.append(time.perf_counter())
            if token in text.stops:
                return
            yield token
            if len(times) > limit:
                return

    pieces = []
    for piece in text.stream(tokens(), after=prompt):
        print(piece, end="", flush=True)
        pieces.append(piece)
    read, made = len(prompt) - cached, len(times) - 1
    notes = [f"prompt: {read} tokens, {read / (times[1] - times[0]):.1f} a second"]
    if made > 1:
        notes.append(f"reply: {made} tokens, {(made - 1) / (times[-1] - times[1]):.1f} a second")
    if len(model.tokens) == model.context:
        notes.append("the context is full")
    print(flush=True)
    print(f"[{'; '.join(notes)}]", file=sys.stderr)
    return "".join(pieces)


def turns(prompt: str | None) -> Iterator[str]:
    """What the user says: the prompt, or else each line that is typed."""
    if prompt is not None:
        yield sys.stdin.read() if prompt == "-" else prompt
        return
    while True:
        try:
            yield input("> " if sys.stdin.isatty() else "")
        except EOFError:
            return


def run(options: argparse.Namespace) -> None:
    wick.set_threads(options.threads)
    source = find_model(options.model)
    checkpoint = read_checkpoint(source)
    text, format = checkpoint.text, options.format or ("none" if checkpoint.is_gguf else "q8_0")
    format = None if format == "none" else format
    if options.save:
        refuse_to_replace(options.save, files_of(source))
        exit_on_signals()
        write_gguf(checkpoint, options.save, format)
        return
    model = Llama(checkpoint, format, options.context, CACHE_DTYPES[options.cache_dtype])
    sampler = Sampler(options.temperature, options.top_k, options.top_p, options.seed)
    is_raw = options.raw or (text.template is None and options.prompt and not options.system)
    chat: list[Message] = [{"role": "system", "content": options.system}] if options.system else []
    for said in turns(options.prompt):
        chat.append({"role": "user", "content": said})
        prompt = text.encode(said) if is_raw else text.encode_chat(chat)
        answer = reply(model, text, prompt, sampler, options.max_tokens)
        chat.append({"role": "assistant", "content": answer})


def main() -> int:
    try:
        run(parse())
    except (ModelError, wick.Error, OSError, MemoryError) as error:
        print(f"llama: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0
