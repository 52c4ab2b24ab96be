"""What users rely on, as facts. Run this file to add the new ones to record.txt.

A fact is a subject, a relation and some items. Later, the subject must have exactly those items
("is"), begin with them ("starts"), or include them ("has").
"""

import inspect
import json
import os
import re
import sys
from pathlib import Path

from headers import header_facts

import wick
from support import BUILD, ROOT, run

RECORD = Path(__file__).with_name("record.txt")
COMMAND = BUILD / "bin/wick"
FOLDERS = [ROOT / "runtime/include", ROOT / "tools/files/include"]
FOLDERS += [BUILD / "kernels/wick_kernels.generated/include"]
# The public headers declare these only for generated code and for Wick's own tools.
PLUMBING = "wick_call_typed wick_call_typed_list wick_cuda_to_ptx wick_file_escape".split()
INSIDERS_PAGES = "architecture compatibility cuda-emulation testing".split()


def documented(names):
    """Those that the user docs have as a word, sorted."""
    pages = [page for page in ROOT.glob("docs/*.md") if page.stem not in INSIDERS_PAGES]
    text = "".join(page.read_text() for page in [ROOT / "README.md", *pages])
    return sorted(set(names) & set(re.findall(r"\w+", text)))


def c_facts():
    for subject, fact in header_facts(["wick/wick.h", "wick/files.h"], FOLDERS).items():
        if subject.split()[-1] not in PLUMBING:
            yield f"c {subject}", fact


def op_facts():
    listed = json.loads(run(COMMAND, "list", "--json"))
    for op in listed["ops"]:
        positional = [name for name in op["inputs"] if name not in op["keywords"]]
        inputs = [name + "?" * (name in op["optional"]) for name in positional]
        params = [
            each["name"] + ("" if each["required"] else f"={json.dumps(each['default'])}")
            for each in op["params"]
        ]
        yield f"op {op['name']}", ("starts", [*inputs, f"-> {' '.join(op['outputs'])}", *params])
        if op["keywords"]:
            yield f"op {op['name']} keywords", ("starts", op["keywords"])
        keywords = range(len(positional), len(op["inputs"]))
        dtypes = [
            [dtype for i, dtype in enumerate(each["dtypes"]) if i not in keywords]
            for each in op["signatures"]
        ]
        spelt = [each[0] if len(set(each)) == 1 else " ".join(each) for each in dtypes]
        yield f"op {op['name']} dtypes", ("has", spelt)
    for name, each in wick.get_formats().items():
        layout = [f"{each.block} in {each.block_bytes} bytes", f"GGUF type {each.gguf_type}"]
        yield f"format {name}", ("is", layout)


def arguments(function):
    parameters = inspect.signature(function).parameters.values()
    keyword = inspect.Parameter.KEYWORD_ONLY
    return [
        "* " * (each.kind == keyword) + str(each.replace(annotation=each.empty))
        for each in parameters
    ]


def python_facts():
    for name in wick.__all__:
        value = getattr(wick, name)
        if isinstance(value, wick.Op):
            continue  # its arguments are the op's
        if inspect.isclass(value):
            own = [each for each in value.__mro__ if each.__module__.startswith("wick")]
            members = {each for kind in own for each in vars(kind) if not each.startswith("_")}
            yield f"python class {name}", ("has", sorted(members))
        else:
            yield f"python function {name}", ("starts", arguments(value))


def template_facts():
    definitions = run(COMMAND, "emit", "--target", "luacats")
    for name, listed in re.findall(r"^function ([\w.]+)\((.*)\)", definitions, re.M):
        if not isinstance(getattr(wick, name, None), wick.Op) and name != "driver":
            yield f"template function {name}", ("starts", listed.split(", ") if listed else [])
    for name, body in re.findall(r"^---@class (\w+).*\n((?:---.*\n)*)", definitions, re.M):
        if fields := documented(re.findall(r"@field (\w+)", body)):
            yield f"template fields of {name}", ("has", fields)
    code = "package.path = '?.lua' for n in pairs(require 'language.primitive') do print(n) end"
    primitives = run(os.environ["WICK_LUA"], "-e", code, cwd=ROOT / "gen").split()
    yield "template primitives", ("has", sorted(primitives))
    yield "template values", ("has", sorted(set(re.findall(r"^(\w+) = ", definitions, re.M))))


def tool_facts():
    for name in re.findall(r"^  (\w+) ", run(COMMAND, "--help"), re.M):
        usage = run(COMMAND, name, "--help")
        flags = re.findall(r"(?<![\w-])--?[a-z][a-z-]*", usage)
        actions = re.findall(rf"wick {name} ([a-z|]+)\b", usage)
        yield f"command {name}", ("has", sorted({*flags, *"|".join(actions).split("|")} - {""}))
    options = found_in(["CMakeLists.txt"], r"^(?:option|set)\((WICK_\w+)")
    yield "cmake options", ("has", documented(options))
    functions = found_in(["cmake/WickOps.cmake"], r"^(?:function|macro)\((\w+)")
    yield "cmake functions", ("has", documented(functions))
    sources = ["runtime/**/*.c", "kernels/**/*.c", "tools/**/*.c", "python/wick/*.py"]
    variables = found_in(sources, r'"(WICK_[A-Z_]+)"')
    yield "environment", ("has", documented(variables))


def found_in(globs, pattern):
    texts = (path.read_text() for each in globs for path in ROOT.glob(each))
    return [found for text in texts for found in re.findall(pattern, text, re.M)]


def current():
    parts = (c_facts, op_facts, python_facts, template_facts, tool_facts)
    return {subject: fact for part in parts for subject, fact in part()}


def recorded():
    lines = re.findall(r"^([^#\n].*?) (is|starts|has): ?(.*)$", RECORD.read_text(), re.M)
    return {subject: (how, items.split("; ") if items else []) for subject, how, items in lines}


def line(subject, fact):
    return f"{subject} {fact[0]}: {'; '.join(fact[1])}".rstrip()


def holds(fact, now):
    (relation, items), (new_relation, new_items) = fact, now
    if relation == "has":
        return set(items) <= set(new_items)
    kept = new_items[: len(items)] if relation == "starts" else new_items
    is_alike = (relation, len(items)) == (new_relation, len(kept))
    # An argument that was required may gain a default.
    return is_alike and all(
        old in (new, new.partition("=")[0]) for old, new in zip(items, kept, strict=True)
    )


def breaks(before, now):
    """A message for each recorded fact that no longer holds."""
    lines = {subject: line(subject, fact) for subject, fact in now.items()}
    return [
        f"was: {line(subject, fact)}\nnow: {lines.get(subject, 'gone')}"
        for subject, fact in before.items()
        if subject not in now or not holds(fact, now[subject])
    ]


if __name__ == "__main__":
    facts = current()
    if broken := breaks(recorded(), facts):
        sys.exit("\n".join(["These would break users, so nothing is recorded.", *broken]))
    heading = "# The released interface. It only grows: see docs/compatibility.md.\n"
    RECORD.write_text(heading + "".join(line(*each) + "\n" for each in sorted(facts.items())))
