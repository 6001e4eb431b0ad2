import subprocess
import sys

SWALLOWED = """
import signal
from isoup.pipelines.cli.signals import unwinding_on_signals

with unwinding_on_signals():
    try:
        signal.raise_signal(signal.SIGTERM)
    except BaseException:
        raise TypeError("as a C library would")
"""


def test_a_signal_that_a_library_turns_into_an_error_is_still_a_clean_stop():
    result = subprocess.run([sys.executable, "-c", SWALLOWED], capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (143, "")
