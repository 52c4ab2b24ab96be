"""What the package says of itself, all of which comes from the registry."""

import ast
import inspect
import json
import pydoc
import subprocess
import sys
from pathlib import Path

import pytest

import wick
from support import run, run_python

OPS = {name: op for name, op in vars(wick).items() if isinstance(op, wick.Op)}


def test_the_ops_are_the_commands() -> None:
    listed = json.loads(run(sys.executable, "-m", "wick", "list", "--json"))
    assert sorted([*OPS, "quantize"]) == [op["name"] for op in listed["ops"]]


def test_importing_loads_next_to_nothing() -> None:
    code = "import sys; old = {*sys.modules}; import wick; print(*sys.modules.keys() - old)"
    assert set(run_python(code).split()) - {"keyword"} == {"wick", "wick._core"}


@pytest.mark.parametrize(
    ("name", "signature"),
    [
        ("add", "(a, b, *, out=None)"),
        ("affine", "(x, scale=1, shift=0, *, out=None)"),
        ("leaky_relu", "(x, slope=0.01, *, out=None)"),
        ("cast", "(x, dtype=None, *, out=None)"),
        ("fill", "(out, value)"),
    ],
)
def test_signatures(name: str, signature: str) -> None:
    assert str(inspect.signature(OPS[name])) == signature


def test_help_has_the_templates_words_dtypes_and_bounds() -> None:
    text = pydoc.render_doc(wick.div)
    assert "div(a, b, *, out=None)" in text
    assert "a, b, out: f16 bf16 f32 f64" in text
    assert "Error bound: 0.5 ULP" in text
    assert "Defined at templates/division.lua" in text
    assert "a where cond is true" in str(wick.where.__doc__)
    assert (repr(wick.div), wick.div.__name__) == ("<wick op div>", "div")


def test_an_unknown_name_is_an_attribute_error() -> None:
    assert not hasattr(wick, "no_such_op")


def test_the_stub_has_every_public_name() -> None:
    stub = ast.parse(Path(wick.__file__).with_suffix(".pyi").read_text())
    functions = {node.name: node for node in stub.body if isinstance(node, ast.FunctionDef)}
    imports = [node.names for node in stub.body if isinstance(node, ast.ImportFrom)]
    exported = {alias.asname for names in imports for alias in names if alias.asname}
    assert set(wick.__all__) - set(functions) == exported
    for name, op in OPS.items():
        arguments = functions[name].args
        names = [each.arg for each in arguments.args + arguments.kwonlyargs]
        assert names == list(inspect.signature(op).parameters)


def test_a_type_checker_uses_the_stub(tmp_path: Path) -> None:
    program = """import wick
def use(x: wick.Array) -> None:
    wick.clamp(wick.cast(x, "f16"), 0, 1.5, out=x)
    wick.compile("ops.lua").own(x)
    wick.affine(x, scale="2")
    wick.add(x)
    wick.no_such_op(x)
"""
    line = [sys.executable, "-m", "mypy", "--strict", "--config-file=", "-c", program]
    output = subprocess.run(line, cwd=tmp_path, capture_output=True, text=True, check=False).stdout
    places = [line.split(": ")[0] for line in output.splitlines() if ": error:" in line]
    assert places == ["<string>:5", "<string>:6", "<string>:7"], output
