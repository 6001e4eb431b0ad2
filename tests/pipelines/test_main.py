import subprocess
import sys
from typing import Annotated

import pytest
import typer

from isoup.pipelines.cli import main
from isoup.producers.generate import GeneratedStream
from isoup.producers.shape import Shape


def test_a_reader_that_leaves_early_gives_the_status_of_a_broken_pipe(tmp_path):
    GeneratedStream(Shape(rows=3000)).write(tmp_path / "big.arff")
    command = [sys.executable, "-m", "isoup", "convert", tmp_path / "big.arff"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline()
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)


def show(port: Annotated[int, typer.Option()] = 1):
    print(port)


@pytest.mark.parametrize(("value", "port"), [("2", "2"), ("tcp://127.0.0.1:2", "1")])
def test_the_variable_that_kubernetes_sets_for_a_service_is_no_option(command, monkeypatch, value, port):
    monkeypatch.setattr(main, "resolve_name", lambda _: show)
    monkeypatch.setenv("ISOUP_PORT", value)
    assert command("show").out.strip() == port
