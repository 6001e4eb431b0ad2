"""Child processes that cannot outlive the command that started them."""

import socket
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path


class Child:
    """A process that writes to `log`, and that is killed when this one ends, even by kill -9.

    It has a session of its own, so that Ctrl-C reaches only us and we stop things in the right order.
    """

    def __init__(self, command: Sequence[str | Path], log: Path, env: Mapping[str, str] | None = None):
        self.log = log
        with log.open("wb") as output:
            self.process = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                env=env,
                start_new_session=True,
            )
        # The watchdog's read returns when the system closes our end of the pipe.
        watchdog = ["/bin/sh", "-c", f"exec >/dev/null 2>&1; read _; kill -KILL {self.process.pid}"]
        self._watchdog = subprocess.Popen(watchdog, stdin=subprocess.PIPE, start_new_session=True)

    @property
    def running(self) -> bool:
        return self.process.poll() is None

    def output(self) -> str:
        return self.log.read_text(errors="replace")

    def stop(self, patience: float = 0) -> None:
        """Allow `patience` seconds for a clean stop, then kill."""
        try:
            if patience:
                self.process.terminate()
                self.process.wait(patience)
        except subprocess.TimeoutExpired:
            pass
        finally:
            self.process.kill()
            with self._watchdog:
                self._watchdog.kill()
            self.process.wait()


def free_port(port: int = 0) -> int:
    """`port`, or any port for 0, if it can be bound on loopback; otherwise an OSError."""
    with socket.create_server(("127.0.0.1", port)) as server:
        return server.getsockname()[1]
