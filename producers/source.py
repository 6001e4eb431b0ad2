"""A file's rows as the records of a stream: chosen, ordered, numbered and, if asked, labelled late."""

import random
import sys
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

import orjson

from isoup.learners.errors import UserError
from isoup.learners.records import Record, has_content
from isoup.producers.formats import open_reader
from isoup.producers.reading import Reader, Reading
from isoup.producers.record import MAX_NAME, schema_records
from isoup.producers.saved_fields import fields_of
from isoup.producers.textfile import plain_name


@dataclass(frozen=True)
class Selection:
    """The file is shuffled, then rows are skipped, then the rest is limited; and all that is repeated."""

    shuffle: int | None = None  # a seed
    skip: int = 0
    limit: int | None = None
    repeat: int = 1
    label_delay: int = 0


class Source:
    """The rows of `paths`, one file after another. An id is the row's number in them, from `first_id`."""

    def __init__(
        self,
        paths: Sequence[Path],
        reading: Reading,
        selection: Selection | None = None,
        first_id: int = 0,
        name: str | None = None,
    ) -> None:
        self.paths = paths
        self.reading = reading
        self.selection = selection or Selection()
        self.first_id = first_id
        self.name = name or plain_name(paths[0]).stem
        self.reader = open_reader(paths[0], reading)
        self.schema = self.reader.schema
        self.unread = True
        self.laps = 0
        self.files = 0  # finished in this lap
        self.taken = 0  # rows of this lap
        self.lap_length = self.selection.limit  # or a bound on it, where one is known

    @property
    def progress(self) -> float:
        """From 0 to 1; safe to read from another thread."""
        share = self.taken / self.lap_length if self.lap_length else 0.0
        if self.selection.shuffle is None:
            share = max(share, (self.files + self.reader.file.progress) / len(self.paths))
        return min((self.laps + min(share, 1)) / self.selection.repeat, 1.0)

    def records(self, fields: bool = True) -> Iterator[Record]:
        """All that `replay` sends: the schema, the examples and any late labels, and a flush.

        With `fields`, the schema tells the model how the file was read.
        """
        saved = fields_of(self.reader.mapping, self.reader.spelling) if fields else {}
        delay = self.selection.label_delay
        rows = delay_labels(self.examples(), delay) if delay else self.examples()
        first = list(islice(rows, 1))  # a file that fails at once gives nothing, not even a schema
        yield from schema_records(self.schema | {"fields": saved} if saved else self.schema)
        yield from first
        yield from rows
        yield {"flush": True}

    def examples(self) -> Iterator[Record]:
        """The rows alone, each with its own labels."""
        shuffle, skip, limit = self.selection.shuffle, self.selection.skip, self.selection.limit
        stored = [] if shuffle is None else [orjson.dumps(row) for row in self.rows()]
        skip, stop = min(skip, sys.maxsize), min(sys.maxsize if limit is None else skip + limit, sys.maxsize)
        order = list(range(len(stored)))
        random.Random(shuffle).shuffle(order)
        if shuffle is not None:
            order = order[skip:stop]
            self.lap_length = len(order)
        # Skipped rows need no ids of their own when the stream has them already.
        base = self.first_id if shuffle is not None else max(self.first_id - skip, 0)
        for self.laps in range(self.selection.repeat):  # noqa: B020
            self.taken = 0
            numbered: Iterable[tuple[int, Record]] = (
                islice(enumerate(self.rows()), skip, stop)
                if shuffle is None
                else ((number, orjson.loads(stored[number])) for number in order)
            )
            for number, row in numbered:
                self.taken += 1
                if "id" not in row:
                    yield {"id": f"{base + number}", **row}
                else:  # so that a late label finds the example of its own lap
                    yield {**row, "id": f"{row['id'][: MAX_NAME - 20]}#{self.laps + 1}"} if self.laps else row
            self.reader.finish()
            base += len(stored) or self.taken
        self.laps = self.selection.repeat

    def rows(self) -> Iterator[Record]:
        return chain.from_iterable(self.readers())

    def readers(self) -> Iterator[Reader]:
        for self.files, path in enumerate(self.paths):  # noqa: B020
            if not self.unread:  # the first pass goes on from the header, so that a pipe will do
                self.reader = open_reader(path, self.reading)
            self.unread = False
            if self.reader.schema != self.schema:
                raise UserError(f"{path}: its columns are not those of {self.paths[0]}")
            yield self.reader


def delay_labels(examples: Iterable[Record], delay: int) -> Iterator[Record]:
    """Each example unlabelled, and its labels after `delay` more rows."""
    waiting: deque[Record | None] = deque()
    for example in examples:
        late: Record | None = None
        if has_content(example):
            if "labels" in example:
                late = {"id": example["id"], "labels": example.pop("labels")}
            elif "targets" in example:
                late = {"id": example["id"], "targets": example.pop("targets")}
        yield example
        waiting.append(late)
        if len(waiting) > delay and (due := waiting.popleft()):
            yield due
    yield from filter(None, waiting)
