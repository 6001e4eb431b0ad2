"""Machine code is reused exactly as long as its sources are unchanged."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import grimp
import pytest

from isoup.learners import kernel_cache

PACKAGE = kernel_cache.ROOT / "isoup"
FILES = {
    "limits.py": "LIMIT = 1\n",
    "unrelated.py": "OTHER = 1\n",
    "relay.py": "from isoup.learners.limits import (\n    LIMIT,\n)\n",
    "shapes.py": "import collections\nPair = collections.namedtuple('Pair', 'a b')\n",
    "job.py": """
from isoup.learners import relay, shapes
from isoup.learners.compiling import compiled

@compiled
def first(pair):
    return pair.a + relay.LIMIT

@compiled
def second():
    return 0

print(first(shapes.Pair(0, 0)) + second(), "reused" if first.stats.cache_hits else "compiled")
""",
}


@pytest.fixture
def folder(tmp_path):
    """A small copy of the package, with a kernel that takes a constant from two files away."""
    folder = tmp_path / "isoup" / "learners"
    folder.mkdir(parents=True)
    for name in ("compiling.py", "kernel_cache.py"):
        shutil.copy(PACKAGE / "learners" / name, folder)
    for name, text in {**FILES, "__init__.py": "", "../__init__.py": ""}.items():
        (folder / name).write_text(text)
    return folder


def run(folder, **variables):
    root = folder.parent.parent
    environment = os.environ | {"NUMBA_CACHE_DIR": str(root / "cache"), "NUMBA_BOUNDSCHECK": "0"} | variables
    command = [sys.executable, "-B", "-c", "import isoup.learners.job"]
    result = subprocess.run(command, cwd=root, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout.strip(), result.stderr


def test_a_kernel_is_compiled_again_only_when_what_it_imports_changes(folder):
    assert run(folder) == ("1 compiled", "")
    (folder / "unrelated.py").write_text("OTHER = 2\n")
    (folder / "limits.py").touch()
    assert run(folder) == ("1 reused", "")
    (folder / "limits.py").write_text("LIMIT = 2\n")
    assert run(folder) == ("2 compiled", "")
    assert run(folder, NUMBA_BOUNDSCHECK="1") == ("2 compiled", "")


def test_a_cache_that_names_a_class_which_is_gone_is_replaced(folder):
    run(folder)
    for name in ("shapes.py", "job.py"):
        (folder / name).write_text(FILES[name].replace("Pair", "Couple"))
    assert run(folder) == ("1 compiled", "")


def test_a_cut_off_cache_file_is_replaced(folder):
    run(folder)
    for path in folder.parent.parent.glob("cache/*/*"):
        path.write_bytes(path.read_bytes()[:-100])
    assert [run(folder), run(folder)] == [("1 compiled", ""), ("1 reused", "")]


def test_without_a_writable_folder_kernels_run_and_the_remedy_is_named_once(folder):
    blocked = folder / "__pycache__"
    blocked.touch()
    output, errors = run(folder, **dict.fromkeys(["NUMBA_CACHE_DIR", "HOME", "XDG_CACHE_HOME"], str(blocked)))
    assert output == "1 compiled"
    assert errors.count("\n") == 1 and "set NUMBA_CACHE_DIR" in errors


def test_the_stamp_covers_exactly_the_import_graph():
    graph = grimp.build_graph("isoup", cache_dir=None)
    paths = {".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts): path for path in modules()}
    paths = {name.removesuffix(".__init__"): path for name, path in paths.items()}
    assert "isoup.learners.compiling" in paths
    for name, path in paths.items():
        expected = {paths[module] for module in graph.find_upstream_modules(name)} | {path}
        assert kernel_cache.sources(path) == expected, name


def modules():
    for folder, _, names in os.walk(PACKAGE, followlinks=True):
        yield from (Path(folder, name) for name in names if name.endswith(".py"))


def test_cached_kernels_of_the_default_learner_load_without_scipy():
    program = (
        "import sys; from isoup.learners.offline import ModelSettings, warm_up; "
        "warm_up(ModelSettings()); print('scipy.linalg' in sys.modules)"
    )
    _, cached = (subprocess.check_output([sys.executable, "-c", program], text=True) for _ in range(2))
    assert cached == "False\n"
