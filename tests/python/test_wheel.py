"""A wheel, built from a git URL and installed in a clean virtual environment."""

import os
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest

import wick
from support import OPS_FILE, ROOT, run

PIP = (sys.executable, "-m", "pip", "--disable-pip-version-check")
BUILD_WHEEL = (*PIP, "wheel", "--no-index", "--no-build-isolation")
DEFINE = "--config-settings=cmake.define."
SMALL_BUILD = (
    f"{DEFINE}WICK_OPS=add,silu:f32",
    f"{DEFINE}WICK_TARGETS=portable",
    f"{DEFINE}CMAKE_C_FLAGS_RELEASE=-O0",  # which compiles in a third of the time
)
CLEAN = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}


@pytest.fixture(scope="module")
def environment(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """It holds Wick alone, and the sources and build folder are gone."""
    folder = tmp_path_factory.mktemp("wheel")
    git: tuple[str | Path, ...] = ("git", f"--git-dir={folder}/wick.git", f"--work-tree={ROOT}")
    run(*git, "init")
    run(*git, "add", "--", *(path for path in ROOT.iterdir() if is_source(path)), cwd=ROOT)
    author = ("-c", "user.name=Test", "-c", "user.email=test@localhost")
    run(*git, *author, "commit", "--no-gpg-sign", "--message=Sources")
    run(*BUILD_WHEEL, *SMALL_BUILD, f"git+file://{folder}/wick.git", cwd=folder, env=CLEAN)
    shutil.rmtree(folder / "wick.git")

    run(sys.executable, "-m", "venv", "--without-pip", folder / "venv")
    install = ("--python", folder / "venv/bin/python", "install", "--no-index")
    run(*PIP, *install, *folder.glob("wick-*.whl"), env=CLEAN)
    return folder / "venv"


def is_source(path: Path) -> bool:
    return not path.name.startswith((".", "build", "dist", "compile_commands"))


def run_in(environment: Path, code: str) -> str:
    return run(environment / "bin/python", "-c", code, cwd=environment, env=CLEAN)


@pytest.fixture(scope="module")
def with_numpy(environment: Path) -> str:
    """A line of code that lends the environment this one's NumPy."""
    lent = environment / "lent"
    lent.mkdir()
    for folder in Path(np.__file__).parents[1].glob("numpy*"):
        (lent / folder.name).symlink_to(folder)
    return f"import sys; sys.path.append({str(lent)!r}); import numpy, wick\n"


def test_it_imports_with_nothing_else_installed(environment: Path) -> None:
    code = """if 1:
        import importlib.metadata, wick
        print(*(f"{each.name} {each.version}" for each in importlib.metadata.distributions()))
        print(*{line.split()[-1] for line in open("/proc/self/maps") if "libwick" in line})"""
    installed, library = run_in(environment, code).splitlines()
    assert installed == f"wick {wick.__version__}"
    assert Path(library).is_relative_to(environment.resolve())


def test_an_op_runs(environment: Path, with_numpy: str) -> None:
    assert run_in(environment, with_numpy + "print(wick.add(numpy.arange(3), 1))") == "[1 2 3]\n"


def test_a_users_op_compiles(environment: Path, with_numpy: str) -> None:
    code = f"print(wick.compile({str(OPS_FILE)!r}).blend(numpy.zeros(1), 3))"
    assert run_in(environment, with_numpy + code) == "[1.5]\n"


def test_files_are_saved_and_loaded(environment: Path, with_numpy: str) -> None:
    if not find_spec("wick._files_core"):
        pytest.skip("they need jansson and libzip")
    code = "wick.save('x.gguf', {'x': numpy.arange(3)}); print(wick.load('x.gguf')['x'])"
    assert run_in(environment, with_numpy + code) == "[0 1 2]\n"


def test_the_command_is_installed(environment: Path) -> None:
    assert "silu" in run(environment / "bin/wick", "list", env=CLEAN)


def test_an_op_that_was_left_out_names_the_option(environment: Path) -> None:
    with pytest.raises(AssertionError, match=r"AttributeError: .*exp.*WICK_OPS"):
        run_in(environment, "import wick; wick.exp")


def test_it_has_a_stub_of_its_own_ops(environment: Path) -> None:
    (package,) = environment.glob("lib/*/site-packages/wick")
    stub = (package / "__init__.pyi").read_text()
    assert "def silu(" in stub
    assert "def exp(" not in stub
    assert (package / "py.typed").exists()


def test_a_build_without_lua_says_so(tmp_path: Path) -> None:
    line = [*BUILD_WHEEL, f"{DEFINE}WICK_LUA=/no/such/lua", str(ROOT)]
    done = subprocess.run(line, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.returncode != 0
    assert "needs Lua 5.4" in done.stdout + done.stderr
