"""A stream's model for the server, kept within seconds of its last commit."""

import logging
import threading
import time
from dataclasses import replace

from isoup.learners.arrays import pack, unpack
from isoup.learners.errors import UserError
from isoup.learners.model import Model
from isoup.learners.settings import ModelSettings
from isoup.pipelines.runtime.export import ModelFollower
from isoup.pipelines.runtime.kafka.cluster import Cluster
from isoup.pipelines.runtime.kafka.topics import Stream
from isoup.pipelines.runtime.log import Interrupted
from isoup.pipelines.runtime.reader import KafkaReader
from isoup.pipelines.runtime.routing.options import mapping_of, stored_options
from isoup.pipelines.serving.answers import Answerer, AnswerSettings
from isoup.producers.saved_fields import adopt

POLL_SECONDS = 2

logger = logging.getLogger(__name__)


class Following(threading.Thread):
    """Answers come from a copy of partition 0's model, so no replay or outage holds up a request."""

    answerer: Answerer

    def __init__(
        self,
        cluster: Cluster,
        stream: Stream,
        own: ModelSettings | None,
        settings: AnswerSettings,
        threshold: float | str | None = None,
    ) -> None:
        """Only a learner of the user's `own` needs its settings."""
        super().__init__(name="following", daemon=True)
        self.stream, self.settings, self.threshold = stream, settings, threshold
        self.reader = KafkaReader(cluster, stream.group("reader"))
        self.follower = ModelFollower(self.reader, stream, 0, own)
        self.copied: object = None
        self.catch_up()

    def behind(self) -> float:
        """The most seconds of the stream that the model may lack."""
        return time.monotonic() - self.checked

    def catch_up(self) -> None:
        started, model = time.monotonic(), self.follower.latest()
        try:
            options = stored_options(self.reader, self.stream)
        except Interrupted as error:
            raise UserError(str(error)) from None
        if (reached := (self.follower.progress, options)) != self.copied:
            settings = (
                replace(model.settings, threshold=self.threshold)
                if self.threshold is not None
                else model.settings
            )
            copy = Model.restore(unpack(pack(model.state())), settings)
            adopt(copy.featuriser, None if options is None else mapping_of(options))
            self.answerer, self.copied = Answerer(copy, self.settings), reached
        self.checked = started

    def run(self) -> None:
        fault = None
        while True:
            time.sleep(POLL_SECONDS)
            try:
                self.catch_up()
            except Exception as error:  # an old model serves better than none
                if str(error) != fault:
                    logger.warning(f"answering from the last model, as the stream cannot be read: {error}")
                fault = str(error)
            else:
                if fault is not None:
                    logger.info("following the stream again")
                fault = None
