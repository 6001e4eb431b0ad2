"""Merging partitions by time, against `heapq.merge`."""

import heapq
import random

from hypothesis import given
from hypothesis import strategies as st

from isoup.pipelines.runtime.log import Batch
from isoup.pipelines.runtime.routing.merge import LOOKAHEAD, Merge
from isoup.pipelines.stages.contract import Message


def merged(timelines, seed=0):
    """(partition, time) in the order of a merge whose fetches and steps are cut at random."""
    chance, order = random.Random(seed), []
    logs = {
        ("topic", number): [Message(2 * index, time, None, b"") for index, time in enumerate(times)]
        for number, times in enumerate(timelines)
    }
    ends = {place: 2 * len(log) for place, log in logs.items()}  # a marker follows each record
    merge = Merge({place: range(end) for place, end in ends.items()}, 20 * len(logs))
    for _ in range(100_000):
        place = chance.choice(list(logs))
        inbox = merge.inboxes[place]
        if inbox.room and inbox.cursor < ends[place]:
            end = min(inbox.cursor + chance.randint(1, 50), ends[place])
            batch = Batch(
                [each for each in logs[place] if inbox.cursor <= each.offset < end], inbox.cursor, end
            )
            inbox.fetched(batch, len(batch.messages))
            inbox.put(batch, len(batch.messages), end < ends[place])
        if merge.waiting:
            step = merge.take(chance.randint(1, 40))
            order += [(place[1], message.timestamp) for place, message in step.messages]
            if step.ends == ends:
                break
    assert len(order) == sum(map(len, timelines))
    return order


@given(st.lists(st.integers(0, 3), min_size=1, max_size=300), st.integers(0, 99))
def test_any_cutting_gives_the_order_of_time(owners, seed):
    timelines = [[time for time, owner in enumerate(owners) if owner == number] for number in range(4)]
    pairs = ([(number, time) for time in times] for number, times in enumerate(timelines))
    assert merged(timelines, seed) == list(heapq.merge(*pairs, key=lambda pair: pair[1]))


@given(st.lists(st.lists(st.integers(-1, 2**63 - 1), min_size=1, max_size=60), min_size=1, max_size=3))
def test_each_partition_keeps_its_order_whatever_the_times(timelines):
    order = merged(timelines)
    assert [
        [time for owner, time in order if owner == number] for number in range(len(timelines))
    ] == timelines


@given(st.integers(0, 180), st.integers(1, 5), st.sampled_from([0, 10**9]), st.integers(0, 99))
def test_a_few_wrong_clocks_move_no_other_record_far(first, count, wrong, seed):
    timelines = [list(range(1, 401, 2)), list(range(2, 402, 2))]
    timelines[0][first : first + count] = [wrong] * count
    times = [time for _, time in merged(timelines, seed) if time != wrong]
    assert max(abs(time - right) for time, right in zip(times, sorted(times), strict=True)) <= 2 * LOOKAHEAD


def test_it_waits_for_a_partition_with_unread_records_and_never_for_an_idle_one():
    for unread, taken in ((range(5, 6), 0), (range(5, 5), 1)):
        merge = Merge({("labels", 0): range(1), ("tickets", 0): unread}, 1000)
        merge.inboxes["labels", 0].put(Batch([Message(0, 9, None, b"")], 0, 1), 0, False)
        assert merge.waiting == bool(taken)
        assert len(merge.take(10).messages) == taken
