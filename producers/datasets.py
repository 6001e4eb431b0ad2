"""The public benchmark sets by name: listed in `datasets.toml`, downloaded once and checked."""

import hashlib
import re
import tomllib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from itertools import chain
from pathlib import Path

from isoup.learners.errors import UserError
from isoup.learners.settings import Task
from isoup.producers.reading import Reading

BASE_URL = "https://raw.githubusercontent.com"
TIMEOUT_SECONDS = 15


@dataclass(frozen=True)
class Dataset:
    name: str
    rows: int
    features: int
    labels: int
    credit: str
    folder: str
    files: dict[str, str]
    label_count: str | None = None  # as --labels takes it, where no file declares the labels
    task: str = Task.CLASSIFICATION
    sorted: bool = False  # by label, so that a prequential run must shuffle it

    def reading(self, task: Task) -> Reading:
        if self.task == Task.REGRESSION and task is not Task.REGRESSION:
            raise UserError(f"{self.name} has real targets; add --task regression")
        return Reading(task, labels=self.label_count)

    def paths(self, data_dir: Path | None) -> list[Path]:
        """Each file's place: in the folder, unless only a folder inside it has the file."""
        folder = data_dir or default_dir()
        return [
            next(chain(folder.glob(name), folder.glob(f"*/{name}")), folder / name) for name in self.files
        ]

    def is_in(self, data_dir: Path | None) -> bool:
        return all(map(Path.is_file, self.paths(data_dir)))

    def fetch(self, data_dir: Path | None, announce: Callable[[str], None] = lambda _: None) -> list[Path]:
        """The paths of the data files, downloading those that are absent. No file is ever replaced."""
        paths = self.paths(data_dir)
        for path, checksum in zip(paths, self.files.values(), strict=True):
            if not path.exists():
                announce(f"Downloading {path.name} to {path.parent}. Credit: {self.credit}.")
                download(f"{BASE_URL}/{self.folder}/{path.name}", path, checksum)
            elif hashlib.sha256(path.read_bytes()).hexdigest() != checksum:
                raise UserError(f"{path} is not the published file; remove it, or give its path as FILE")
        return [path for path in paths if path.suffix != ".xml"]


@cache
def catalogue() -> dict[str, Dataset]:
    entries = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
    return {name: Dataset(name, **entry) for name, entry in entries.items()}


def named(name: str) -> Dataset | None:
    """The dataset that `name` means, whatever its case, hyphens and underscores."""
    plain = {re.sub("[-_]", "", key): dataset for key, dataset in catalogue().items()}
    return plain.get(re.sub("[-_]", "", name.lower()))


def default_dir() -> Path:
    from platformdirs import user_cache_path

    return user_cache_path("isoup") / "datasets"


def download(url: str, path: Path, checksum: str) -> None:
    import pooch

    pooch.get_logger().setLevel("WARNING")
    downloader = pooch.HTTPDownloader(timeout=TIMEOUT_SECONDS)
    try:
        pooch.retrieve(url, f"sha256:{checksum}", path.name, path.parent, downloader=downloader)
    except ValueError:
        raise UserError(f"{url} does not have the published checksum; nothing was kept") from None
    except OSError as error:
        response = getattr(error, "response", None)
        cause = error.strerror or (
            type(error).__name__ if response is None else f"HTTP {response.status_code}"
        )
        raise UserError(
            f"cannot download {url} ({cause}); --data-dir can name a folder that has it"
        ) from None
