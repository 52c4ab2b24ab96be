"""An op's signature and docstring, from what the registry says of it."""

import textwrap
from inspect import Parameter, Signature
from typing import NamedTuple

WIDTH = 88


class Facts(NamedTuple):
    """As the extension module gives them."""

    name: str
    doc: str | None
    source: str
    arguments: tuple[str, ...]  # inputs, parameters and out; or out first, if there are no inputs
    input_count: int
    outputs: tuple[str, ...]
    params: tuple[tuple[float | str | None, bool], ...]  # the default, and whether it is a dtype
    signatures: tuple[tuple[tuple[str, ...], float], ...]  # the dtypes, and the bound in ULP

    @property
    def inputs(self) -> tuple[str, ...]:
        return self.arguments[: self.input_count]

    @property
    def param_names(self) -> tuple[str, ...]:
        return self.arguments[self.input_count or 1 :][: len(self.params)]


def signature(facts: Facts) -> Signature:
    positional = Parameter.POSITIONAL_OR_KEYWORD
    parameters = [Parameter(name, positional) for name in facts.inputs or ["out"]]
    for name, (default, is_dtype) in zip(facts.param_names, facts.params, strict=True):
        is_required = default is None and not is_dtype  # out= can stand for a dtype
        parameter = Parameter(name, positional, default=Parameter.empty if is_required else default)
        last = parameters[-1]
        if last.kind != positional or (is_required and last.default is not Parameter.empty):
            parameter = parameter.replace(kind=Parameter.KEYWORD_ONLY)
        parameters.append(parameter)
    if facts.inputs:
        parameters.append(Parameter("out", Parameter.KEYWORD_ONLY, default=None))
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
    lines.append(f"Defined at {facts.source}.")
    details = "\n".join(textwrap.fill(line, WIDTH, subsequent_indent="    ") for line in lines)
    return f"{textwrap.fill(' '.join((facts.doc or '').split()), WIDTH)}\n\n{details}".lstrip()


def docstring(facts: Facts) -> str:
    return f"{facts.name}{signature(facts)}\n\n{description(facts)}"
