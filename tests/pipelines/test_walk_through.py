"""The commands of docs/tagging.md, as they stand there. A comment below one is part of what it prints."""

import os
import re
import shutil
import signal
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from isoup.pipelines.runtime.kafka.local.process import free_port
from tests.fixtures.kafka import wait_until

ROOT = Path(__file__).parents[2]
READY = {"isoup broker": "Kafka is ready", "isoup worker": "INFO ready"}


@pytest.mark.kafka
def test_the_walk_through(tmp_path):
    if not shutil.which("kcat"):
        pytest.skip("needs kcat")
    port, page = free_port(), (ROOT / "docs/tagging.md").read_text()
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    variables = {"ISOUP_BROKERS": f"127.0.0.1:{port}", "ISOUP_PORT": str(port)}
    variables["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    place = {"cwd": tmp_path, "env": os.environ | variables, "text": True}
    blocks, shown = re.findall(r"```sh\n(.*?)```", page.replace(":9092", f":{port}"), re.S), 0
    with ExitStack() as stack:
        for block in blocks:
            if ready := READY.get(block[:12]):
                log = tmp_path / block[6:12]
                server = subprocess.Popen(block.split(), stderr=stack.enter_context(log.open("w")), **place)
                stack.enter_context(server)
                stack.callback(server.send_signal, signal.SIGINT)
                wait_until(lambda: ready in log.read_text() or server.poll() is not None, 200, ready)  # noqa: B023
                assert server.poll() is None, log.read_text()
                continue
            script = f"touch shell; . ./shell\n{block}declare -p mistake > shell 2> /dev/null || true"
            result = subprocess.run(["bash", "-ec", script], capture_output=True, timeout=200, **place)
            assert result.returncode == 0, result.stderr
            for printed in re.findall(r"^# (.*)", block, re.M):
                assert printed in result.stdout
                shown += 1
    assert shown == 5
