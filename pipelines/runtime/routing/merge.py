"""Several partitions as one sequence in time, so that a backlog arrives as it did live."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from isoup.pipelines.runtime.inbox import Inbox
from isoup.pipelines.runtime.log import LATEST, Place
from isoup.pipelines.stages.contract import Message

LOOKAHEAD = 15  # records of its partition that a record's time is checked against


class Merged(NamedTuple):
    messages: list[tuple[Place, Message]]
    ends: dict[Place, int]  # the next offset of each partition


class Merge:
    """Keeps each partition's order, and in a tie that of `unread`. It never waits for an idle partition."""

    def __init__(self, unread: Mapping[Place, range], size: int) -> None:
        """`unread` are each partition's committed offsets that are yet to be taken."""
        self.inboxes = {
            place: Inbox(offsets.start, size // len(unread), LOOKAHEAD + 1)
            for place, offsets in unread.items()
        }
        for place, offsets in unread.items():
            self.inboxes[place].behind = bool(offsets)
        self._times = dict.fromkeys(unread, np.empty(0, np.int64))  # of the messages in each inbox

    @property
    def waiting(self) -> bool:
        inboxes = self.inboxes.values()
        if any(inbox.behind and len(inbox.messages) <= LOOKAHEAD for inbox in inboxes):
            return any(inbox.start != inbox.end and not inbox.messages for inbox in inboxes)
        return any(inbox.start != inbox.end for inbox in inboxes)

    def take(self, count: int) -> Merged:
        places, inboxes = list(self.inboxes), list(self.inboxes.values())
        turns = [self._turns(place) for place in places]
        # What is yet to be fetched of a partition comes after what is here of it, but maybe right after.
        limits = [
            own[-1] if len(own) else -LATEST for own, box in zip(turns, inboxes, strict=True) if box.behind
        ]
        due = [own[:count][own[:count] <= min(limits, default=LATEST)] for own in turns]
        owners = np.repeat(np.arange(len(due)), list(map(len, due)))
        owners = owners[np.argsort(np.concatenate(due), kind="stable")[:count]]
        queues = []
        for place, share in zip(places, np.bincount(owners, minlength=len(places)).tolist(), strict=True):
            queues.append(iter(self.inboxes[place].take(share).messages))
            self._times[place] = self._times[place][share:]
        messages = [(places[owner], next(queues[owner])) for owner in owners.tolist()]
        return Merged(messages, {place: inbox.start for place, inbox in self.inboxes.items()})

    def _turns(self, place: Place) -> NDArray[np.int64]:
        """The time at which each waiting message goes, for as many as that is known of."""
        inbox, known = self.inboxes[place], self._times[place]
        if fresh := [message.timestamp for message in inbox.messages[len(known) :]]:
            known = self._times[place] = np.concatenate([known, np.minimum(fresh, LATEST)])
        if not len(known) or (inbox.behind and len(known) <= LOOKAHEAD):
            return known[:0]
        # A record whose clock is ahead would hold back its partition, so it goes with those that follow it.
        times = known if inbox.behind else np.concatenate([known, np.full(LOOKAHEAD, known[-1])])
        following = np.partition(sliding_window_view(times[1:], LOOKAHEAD), LOOKAHEAD // 2)[:, LOOKAHEAD // 2]
        return np.maximum.accumulate(np.minimum(times[:-LOOKAHEAD], following))
