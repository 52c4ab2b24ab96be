"""The declarations in C headers, with the layouts and values that the compiler gives them."""

import os
import re
import tempfile
from pathlib import Path

from pycparser import CParser, c_ast, c_generator

from support import run

COMPILER = os.environ.get("CC", "cc")
# The parser only needs to know that these are types.
STANDARD_TYPES = ["bool", "size_t", "ptrdiff_t"]
STANDARD_TYPES += [f"{u}int{bits}_t" for u in ("", "u") for bits in (8, 16, 32, 64, "ptr")]
STANDARD_HEADERS = "math stdbool stddef stdint string".split()


class Unnamed(c_ast.NodeVisitor):
    """Takes the names out of a type, since renaming an argument breaks nobody."""

    def visit_TypeDecl(self, node):
        node.declname = None
        self.generic_visit(node)


def spelling(kind):
    if isinstance(getattr(kind, "type", None), c_ast.Union) and kind.type.decls:
        return "union"
    Unnamed().visit(kind)
    text = c_generator.CGenerator().visit(c_ast.Typename(None, [], None, kind))
    return " ".join(text.split())


def declarations(source, flags, folder):
    for name in STANDARD_HEADERS:
        (folder / f"{name}.h").touch()
    bare = (
        "-E",
        "-P",
        "-nostdinc",
        f"-I{folder}",
        "-U__GNUC__",
        "-D__attribute__(x)=",
        "-x",
        "c",
        "-",
    )
    types = "".join(f"typedef int {name};" for name in STANDARD_TYPES)
    nodes = CParser().parse(types + run(COMPILER, *flags, *bare, input=source)).ext
    macros = run(COMPILER, *flags, *bare, "-dM", input=source)
    return nodes[len(STANDARD_TYPES) :], re.findall(
        r"#define (WICK_\w+)(\(|(?= \d+$))", macros, re.M
    )


def fields(name, members, path=""):
    """Each as its text, and the expression for its offset."""
    for member in members:
        inner = getattr(member.type, "type", None) if member.name else member.type
        if isinstance(inner, (c_ast.Struct, c_ast.Union)) and inner.decls:
            yield from fields(name, inner.decls, f"{path}{member.name}." if member.name else path)
        else:
            field = path + member.name
            yield f"{field}: {spelling(member.type)} at", f"offsetof({name}, {field})"


def describe(node):
    """Yields (subject, relation, items). An item may be a text and a constant expression."""
    body = node.type.type if isinstance(node.type, c_ast.TypeDecl) else node.type
    if isinstance(body, c_ast.Enum) and body.values:
        for each in body.values.enumerators:
            yield f"constant {each.name}", "is", [("", each.name)]
    elif isinstance(body, (c_ast.Struct, c_ast.Union)) and body.decls:
        name = node.name or f"struct {body.name}"
        items = list(fields(name, body.decls))
        if body.decls[0].name == "size" and spelling(body.decls[0].type) == "size_t":
            yield f"struct {name.split()[-1]}", "starts", items
        else:
            yield f"struct {name.split()[-1]}", "is", [*items, ("bytes", f"sizeof({name})")]
    elif isinstance(node, c_ast.Typedef):
        yield f"type {node.name}", "is", [spelling(node.type)]
    elif node.name and "static" not in node.storage:
        yield f"symbol {node.name}", "is", [spelling(node.type)]


def evaluate(expressions, source, flags, folder):
    lines = "".join(f'printf("%lld ", (long long)({each}));\n' for each in expressions)
    program = f"#include <stdio.h>\n{source}int main(void) {{\n{lines}}}\n"
    run(COMPILER, *flags, "-w", "-x", "c", "-", "-o", folder / "probe", input=program)
    return dict(zip(expressions, run(folder / "probe").split(), strict=True))


def header_facts(headers, folders):
    source = "".join(f"#include <{header}>\n" for header in headers)
    flags = [f"-I{folder}" for folder in folders]
    with tempfile.TemporaryDirectory() as folder:
        nodes, macros = declarations(source, flags, Path(folder))
        facts = [f for node in nodes if not isinstance(node, c_ast.FuncDef) for f in describe(node)]
        facts += [
            (f"macro {name}", "is", ["a function" if call else ("", name)]) for name, call in macros
        ]
        wanted = [item[1] for *_, items in facts for item in items if isinstance(item, tuple)]
        values = evaluate(wanted, source, flags, Path(folder))

    def text(item):
        return item if isinstance(item, str) else f"{item[0]} {values[item[1]]}".strip()

    return {subject: (relation, [*map(text, items)]) for subject, relation, items in facts}
