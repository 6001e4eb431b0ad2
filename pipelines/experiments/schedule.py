"""Carries out runs on several cores, and keeps each outcome so that a comparison can be resumed."""

import hashlib
import multiprocessing
import os
import signal
import threading
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import orjson

from isoup import learners
from isoup.learners.errors import UserError
from isoup.learners.files import replacing
from isoup.learners.registry import is_foreign
from isoup.pipelines.experiments.runs import Outcome, Run

FORMAT = 1
ONE_THREAD = dict.fromkeys(("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1")


def fingerprint(paths: Iterable[Path], *details: object) -> str:
    digest = hashlib.sha256(repr(details).encode())
    for path in paths:
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()[:24]


class Store:
    """An outcome's name covers all that went into it, the learner's code too, so none is ever stale."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder / "finished"
        if folder.exists() and not self.folder.is_dir() and any(folder.iterdir()):
            raise UserError(f"{folder} holds files that a report might overwrite; give --output a new folder")
        self.folder.mkdir(parents=True, exist_ok=True)

    def path(self, run: Run) -> Path:
        details = FORMAT, run.data.fingerprint, run.settings, run.protocol
        return self.folder / f"{fingerprint([], code_of(run.settings.learner), details)}.json"

    def get(self, run: Run) -> Outcome | None:
        with suppress(FileNotFoundError, orjson.JSONDecodeError):
            return orjson.loads(self.path(run).read_bytes())
        return None

    def put(self, run: Run, outcome: Outcome) -> None:
        with replacing(self.path(run)) as file:
            file.write(orjson.dumps(outcome))


@cache
def code_of(learner: str) -> str:
    paths = sorted([*Path(learners.__file__).parent.rglob("*.py"), *Path(__file__).parent.glob("*.py")])
    if is_foreign(learner) and (module := find_spec(learner.partition(":")[0])) and module.has_location:
        paths.append(Path(str(module.origin)))
    return fingerprint(paths)


def execute(runs: Sequence[Run], jobs: int) -> Iterator[tuple[Run, Outcome | str]]:
    """Each run as it finishes, with its outcome or the reason why it failed."""
    if min(jobs, len(runs)) <= 1:
        yield from ((run, attempt(run)) for run in runs)
        return
    os.environ.update(ONE_THREAD)
    others = set(multiprocessing.active_children())
    with ProcessPoolExecutor(
        min(jobs, len(runs)), multiprocessing.get_context("spawn"), follow_parent
    ) as pool:
        try:
            futures = {pool.submit(attempt, run): run for run in runs}
            for future in as_completed(futures):
                yield futures[future], future.result()
        except BrokenProcessPool:
            raise UserError("a process died, perhaps for lack of memory; resume with fewer --jobs") from None
        except BaseException:  # such as Ctrl-C: do not wait for runs that may take hours
            for process in set(multiprocessing.active_children()) - others:
                process.kill()
            raise


def attempt(run: Run) -> Outcome | str:
    try:
        return run.execute()
    except UserError as error:
        return str(error)
    except Exception as error:  # one learner's fault must not cost the others' results
        return f"{type(error).__name__}: {error}"


def follow_parent() -> None:
    """Leave Ctrl-C to the parent, and end when it does."""

    def wait() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=wait, daemon=True).start()
