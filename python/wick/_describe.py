"""An op's signature and docstring, from what the registry says of it."""

import textwrap
from inspect import Parameter, Signature
from typing import NamedTuple

WIDTH = 88


class Param(NamedTuple):
    kind: str  # number, flag, dtype, list, epilogue or precision
    default: float | str | None
    is_required: bool


class Facts(NamedTuple):
    """As the extension module gives them."""

    name: str
    kind: str
    forward: str | None  # of a backward op; empty if that op has no name
    doc: str | None
    source: str
    arguments: tuple[str, ...]  # inputs, parameters and out; or out first, if there are no inputs
    input_count: int
    optional_inputs: int  # a bit for each
    keyword_count: int  # of the last inputs, which go only by name
    takes_list: bool
    outputs: tuple[str, ...]
    row_outputs: int  # a bit for each that is one value for a row
    params: tuple[Param, ...]
    signatures: tuple[tuple[tuple[str, ...], float], ...]  # the dtypes, and the bound in ULP
    flags: tuple[str, ...]  # return_X, for each op NAME_with_X

    @property
    def inputs(self) -> tuple[str, ...]:
        return self.arguments[: self.input_count]

    @property
    def keywords(self) -> tuple[str, ...]:
        return self.inputs[self.input_count - self.keyword_count :]

    @property
    def param_names(self) -> tuple[str, ...]:
        return self.arguments[self.input_count or 1 :][: len(self.params)]

    def fuller_name(self, flag: str) -> str:
        return f"{self.name}_with_{flag.removeprefix('return_')}"


def defaults(facts: Facts) -> dict[str, object]:
    """Of the arguments that may go by position."""
    found: dict[str, object] = {
        name: None if facts.optional_inputs >> index & 1 else Parameter.empty
        for index, name in enumerate(facts.inputs or ["out"])
        if name not in facts.keywords
    }
    for name, param in zip(facts.param_names, facts.params, strict=True):
        is_required = param.is_required and param.kind != "dtype"  # out= can stand for a dtype
        found[name] = Parameter.empty if is_required else param.default
    return found


def signature(facts: Facts) -> Signature:
    parameters: list[Parameter] = []
    is_keyword_only = follows_default = False
    for name, default in defaults(facts).items():
        is_keyword_only |= follows_default and default is Parameter.empty
        follows_default |= default is not Parameter.empty
        kind = Parameter.KEYWORD_ONLY if is_keyword_only else Parameter.POSITIONAL_OR_KEYWORD
        parameters.append(Parameter(name, kind, default=default))
    named = dict.fromkeys(facts.keywords) | dict.fromkeys(facts.flags, False)
    for name, default in (named | ({"out": None} if facts.inputs else {})).items():
        parameters.append(Parameter(name, Parameter.KEYWORD_ONLY, default=default))
    return Signature(parameters)


def dtype_lines(facts: Facts) -> list[str]:
    """A line for each set of operands that always share a dtype."""
    groups: dict[tuple[str, ...], list[str]] = {}
    for index, name in enumerate(facts.inputs + facts.outputs):
        groups.setdefault(tuple(dtypes[index] for dtypes, _ in facts.signatures), []).append(name)
    return [
        f"{', '.join(names)}: {' '.join(dict.fromkeys(dtypes))}" for dtypes, names in groups.items()
    ]


def bound_lines(facts: Facts) -> list[str]:
    groups: dict[float, dict[str, None]] = {}
    for dtypes, ulp in facts.signatures:
        result = dtypes[facts.input_count]
        if ulp > 0 and result.startswith(("f", "bf")):
            groups.setdefault(ulp, {})[result] = None
    bounds = [f"{ulp:g} ULP in {' '.join(dtypes)}" for ulp, dtypes in groups.items()]
    return [f"Error bound: {'; '.join(bounds)}."] if bounds else []


def description(facts: Facts) -> str:
    lines = dtype_lines(facts) + bound_lines(facts)
    if len(facts.outputs) > 1:
        lines.append(f"Gives the tuple ({', '.join(facts.outputs)}).")
    for flag in facts.flags:
        lines.append(f"With {flag}=True, it is {facts.fuller_name(flag)}.")
    lines.append(f"Defined at {facts.source}.")
    details = "\n".join(textwrap.fill(line, WIDTH, subsequent_indent="    ") for line in lines)
    return f"{textwrap.fill(' '.join((facts.doc or '').split()), WIDTH)}\n\n{details}".lstrip()


def docstring(facts: Facts) -> str:
    return f"{facts.name}{signature(facts)}\n\n{description(facts)}"
