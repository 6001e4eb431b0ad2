"""The user's own records in, and their answers out, as `isoup predict` would give them."""

import asyncio
from dataclasses import dataclass, field
from itertools import islice

from isoup.learners.evaluation.answering import labelset_fields, score_objects
from isoup.learners.model import Model
from isoup.learners.predicting import predict
from isoup.learners.records import Record
from isoup.producers.documents import parse
from isoup.producers.fields import Mapping
from isoup.producers.record import BadRecord
from isoup.producers.saved_fields import mapping_for

MAX_RECORDS = 1_000  # in one request


class TooManyRecords(BadRecord):
    """A request is past its limit."""


@dataclass(frozen=True)
class AnswerSettings:
    fields: Mapping = field(default_factory=Mapping)  # in place of the model's
    top: int | None = None
    explain: bool = False


class Answerer:
    def __init__(self, model: Model, settings: AnswerSettings) -> None:
        self.task, self.top = model.settings.task, settings.top
        self.mapping = mapping_for(model.featuriser, settings.fields)
        self.model, self.explain = model, settings.explain
        self._waiting: list[tuple[list[Record], asyncio.Future[list[bytes]]]] = []

    async def answer(self, body: bytes) -> bytes:
        """An object for an object, and a list for a list. One bad record fails them all."""
        if not isinstance(documents := parse(body), list):
            return (await self._in_turn([self.question(documents)]))[0]
        if len(documents) > MAX_RECORDS:
            raise TooManyRecords(f"the list has {len(documents):,} records; the limit is {MAX_RECORDS:,}")
        records = []
        for place, document in enumerate(documents):
            try:
                records.append(self.question(document))
            except BadRecord as reason:
                raise BadRecord(f"record {place}: {reason}") from None
        return b"[%b]" % b",".join(await self._in_turn(records))

    def _in_turn(self, records: list[Record]) -> asyncio.Future[list[bytes]]:
        """Requests that came together are scored as one batch, which costs little more than one of them."""
        loop = asyncio.get_running_loop()
        if not self._waiting:
            loop.call_soon(self._answer_waiting)
        self._waiting.append((records, future := loop.create_future()))
        return future

    def _answer_waiting(self) -> None:
        waiting, self._waiting = [entry for entry in self._waiting if not entry[1].cancelled()], []
        try:
            answers = iter(self.answers([record for records, _ in waiting for record in records]))
        except Exception as error:  # as a learner of the user's own may raise
            for _, future in waiting:
                future.set_exception(error)
            return
        for records, future in waiting:
            future.set_result([*islice(answers, len(records))])

    def question(self, document: object) -> Record:
        return {**(self.mapping.question(document, self.task) or {}), "id": ""}

    def answers(self, records: list[Record]) -> list[bytes]:
        return [
            b'{"labels":%b,"scores":%b}' % pair
            for scored in predict(self.model, records, self.explain)
            for pair in zip(labelset_fields(scored), score_objects(scored, self.top), strict=True)
        ]
