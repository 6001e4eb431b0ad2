import hashlib
import json
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from threading import Thread

import pytest

from isoup.learners.errors import UserError
from isoup.learners.settings import Task
from isoup.pipelines.cli.files import datasets as datasets_command
from isoup.pipelines.cli.source_options import SourceOptions
from isoup.producers import datasets

CONTENT = b"@relation r\n@attribute x real\n@attribute a {0,1}\n@data\n2,1\n"
CARDINALITY = {
    "20ng": 1.029, "enron": 3.378, "imdb": 2.0, "ohsumed": 1.663, "slashdot": 1.181, "tmc": 2.158,
    "cal500": 26.044, "emotions": 1.868, "yeast": 4.237, "birds": 1.014, "scene": 1.074,
    "water-quality": 5.073, "chd49": 2.58, "imclef07a": 3.0, "enb": 2, "wq": 14, "cooking": 2.307,
}  # fmt: skip


@pytest.fixture
def published(tmp_path, monkeypatch):
    """The folder from which a loopback server offers the one dataset, `toy-set`."""
    folder = tmp_path / "owner"
    folder.mkdir()
    files = dict.fromkeys(("one.arff", "two.arff"), hashlib.sha256(CONTENT).hexdigest())
    for name in files:
        (folder / name).write_bytes(CONTENT)
    toy = datasets.Dataset("toy-set", 2, 1, 1, "Its makers", "owner", files, label_count="-1")
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        monkeypatch.setattr(datasets, "BASE_URL", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setattr(datasets, "catalogue", lambda: {toy.name: toy})
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        Thread(target=server.serve_forever, args=[0.01]).start()
        yield folder
        server.shutdown()


def test_a_name_is_downloaded_once_with_credit_and_its_files_are_joined(published, tmp_path, capsys):
    options = SourceOptions(data_dir=tmp_path / "data")
    rows = [{"id": id, "features": {"x": 2}, "labels": ["a"]} for id in "01"]
    assert list(options.open("Toy_Set").examples()) == rows
    assert "Its makers" in capsys.readouterr().err
    assert list(options.open("toy-set").examples()) == rows
    assert capsys.readouterr().err == ""


def test_the_command_lists_without_downloading_and_downloads_what_is_named(published, tmp_path, capsys):
    for names, present in ((None, False), (["toy-set"], True)):
        datasets_command(names, data_dir=tmp_path / "data", as_json=True)
        assert json.loads(capsys.readouterr().out)["toy-set"]["present"] is present


def test_a_failed_or_altered_download_leaves_nothing(published, tmp_path):
    options = SourceOptions(data_dir=tmp_path / "data")
    (published / "one.arff").write_bytes(CONTENT + b"3,0\n")
    with pytest.raises(UserError, match="checksum"):
        options.open("toy-set")
    (published / "one.arff").unlink()
    with pytest.raises(UserError, match=r"HTTP 404.*--data-dir"):
        options.open("toy-set")
    assert not list((tmp_path / "data").iterdir())


def test_a_users_file_of_the_same_name_is_not_replaced(published, tmp_path):
    (tmp_path / "one.arff").write_text("mine")
    with pytest.raises(UserError, match="not the published file"):
        SourceOptions(data_dir=tmp_path).open("toy-set")
    assert (tmp_path / "one.arff").read_text() == "mine"


@pytest.mark.parametrize("entry", datasets.catalogue().values(), ids=lambda entry: entry.name)
def test_each_dataset_has_its_published_size_and_cardinality(dataset, entry):
    (folder,) = {dataset(f"text/{name}" if not entry.features else name).parent for name in entry.files}
    source = SourceOptions(data_dir=folder).open(entry.name, Task(entry.task))
    truths = [row.get("labels", row.get("targets")) for row in source.examples()]
    counts = [*map(len, truths)]
    sizes = len(counts), len(source.schema["features"]), len(set(source.schema["labels"]).union(*truths))
    assert sizes == (entry.rows, entry.features, entry.labels)
    assert sum(counts) / len(counts) == pytest.approx(CARDINALITY[entry.name], abs=0.0006)
