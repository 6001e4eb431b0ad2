import subprocess
import sys

from isoup.producers.generate import GeneratedStream
from isoup.producers.shape import Shape


def test_a_reader_that_leaves_early_gives_the_status_of_a_broken_pipe(tmp_path):
    GeneratedStream(Shape(rows=3000)).write(tmp_path / "big.arff")
    command = [sys.executable, "-m", "isoup", "convert", tmp_path / "big.arff"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline()
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)
