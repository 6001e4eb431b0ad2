"""How an agent's tasks share their room, and how long it pauses between fetches."""

import math
from types import SimpleNamespace

from isoup.pipelines.runtime.crew import ROOM_BYTES, Crew


def crew_of(agent, *sizes):
    crew = Crew(SimpleNamespace(name=agent), None, None, None)
    crew.leases = {at: SimpleNamespace(nbytes=size, inboxes={at: None}) for at, size in enumerate(sizes)}
    return crew


def test_a_failed_task_gives_its_room_back_and_a_lone_one_is_never_kept_waiting():
    crew = crew_of("learn", ROOM_BYTES, 100)
    assert crew.room == -100
    crew.leases[0].inboxes = {}
    assert crew.room == ROOM_BYTES - 100
    assert crew_of("route", 2 * ROOM_BYTES).room == math.inf


def test_each_agent_is_ready_for_the_next_commit_of_the_one_before_it():
    assert crew_of("route", 0).pause(4) > crew_of("learn", *[0] * 4).pause(4)
    for count in (1, 4, 32):
        assert crew_of("learn", *[0] * count).pause(count) > 3 * crew_of("labelsets", *[0] * count).pause(
            count
        )


def test_many_quiet_partitions_pause_far_less_than_busy_ones():
    crew = crew_of("learn", *[0] * 32)
    assert crew.pause(1) < 0.1 < 0.3 < crew.pause(32)
