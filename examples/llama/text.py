"""Between text and tokens: a model's tokenizer and chat template."""

import json
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NoReturn

from jinja2 import TemplateError
from jinja2.sandbox import ImmutableSandboxedEnvironment
from tokenizers import Tokenizer
from tokenizers.decoders import DecodeStream

from llama.errors import ModelError

Message = dict[str, str]  # a role and its content


def refuse(message: str) -> NoReturn:
    raise TemplateError(message)


def to_json(value: object, **options: Any) -> str:
    return json.dumps(value, **{"ensure_ascii": False, **options})


@dataclass(frozen=True)
class Text:
    tokenizer: Tokenizer
    template: str | None
    bos: str | None
    eos: str | None
    stops: frozenset[int]  # the tokens that end a reply

    def encode(self, text: str) -> list[int]:
        """With whatever the model expects at the start of a text."""
        return list(self.tokenizer.encode(text).ids)

    def encode_chat(self, messages: Sequence[Message]) -> list[int]:
        """Up to where the assistant's reply begins."""
        if self.template is None:
            raise ModelError("the model has no chat template, so it can only continue a text")
        # A template comes with the model, from a stranger.
        sandbox = ImmutableSandboxedEnvironment(
            trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
        )
        sandbox.filters["tojson"] = to_json
        try:
            text = sandbox.from_string(self.template).render(
                messages=messages,
                add_generation_prompt=True,
                bos_token=self.bos or "",
                eos_token=self.eos or "",
                tools=None,
                raise_exception=refuse,
                strftime_now=time.strftime,
            )
        except TemplateError as error:
            raise ModelError(f"the model's chat template failed: {error}") from error
        return list(self.tokenizer.encode(text, add_special_tokens=False).ids)

    def stream(self, tokens: Iterable[int], after: Sequence[int] = ()) -> Iterator[str]:
        """The text of each token as it comes. Part of a character waits for the rest."""
        decoder = DecodeStream(list(after), skip_special_tokens=True)
        return (piece for token in tokens if (piece := decoder.step(self.tokenizer, token)))
