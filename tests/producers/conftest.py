import pytest

from isoup.learners.settings import Task
from isoup.pipelines.cli.source_options import SourceOptions


@pytest.fixture
def source_of(tmp_path):
    """Writes a file, and opens it as the commands do."""

    def open_source(name, content, task=Task.CLASSIFICATION, labelled=True, **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return SourceOptions(**options).open(str(tmp_path / name), task, labelled=labelled)

    return open_source


@pytest.fixture
def rows_of(source_of):
    return lambda *arguments, **options: list(source_of(*arguments, **options).examples())
