"""Fixtures for every test. Kafka's are in `tests/fixtures/kafka.py`."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

ROOT = Path(__file__).parent.parent
DATA = Path(os.environ.get("ISOUP_TEST_DATA", ROOT.parent / "shared" / "data"))

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")

# A background job ignores Ctrl-C, and so would the processes that tests stop with it.
signal.signal(signal.SIGINT, signal.default_int_handler)

pytest.register_assert_rewrite("tests.fixtures")
pytest_plugins = [f"tests.fixtures.{path.stem}" for path in sorted(ROOT.glob("tests/fixtures/*.py"))]


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="fail a test that lacks a dataset or a tool")


def pytest_sessionfinish(session):
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if session.config.getoption("--no-skips") and reporter and reporter.stats.get("skipped"):
        reporter.write_line("\nFAILED: --no-skips was given, and tests were skipped", red=True)
        session.exitstatus = session.exitstatus or pytest.ExitCode.TESTS_FAILED


@pytest.fixture(scope="session")
def dataset():
    """The path of a public dataset; skips the test if it is absent."""

    def find(name):
        if not (DATA / name).exists():
            pytest.skip(f"{name} is absent; set ISOUP_TEST_DATA to the folder of the public datasets")
        return DATA / name

    return find


@pytest.fixture(scope="session")
def isoup():
    """Runs the command in a process of its own and checks its exit status."""

    def run(*arguments, status=0, **options):
        command = [sys.executable, "-m", "isoup", *map(str, arguments)]
        result = subprocess.run(command, capture_output=True, text=True, **options)
        assert result.returncode == status, result.stderr
        return result

    return run
