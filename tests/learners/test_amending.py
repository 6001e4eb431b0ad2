import orjson
import pytest

from isoup.learners.amending import Effect, effect
from isoup.learners.arrays import pack
from isoup.learners.sharing import BURST, Outbox
from tests.fixtures.driver import tickets
from tests.fixtures.streams import Stream, tags, ticket

QUESTIONS = [ticket(f"q{n}", text=text) for n, text in enumerate(["invoice card", "locked token", "trace"])]


def taught(**settings):
    return Stream(**settings).send(*tickets(200))


def labelsets(stream):
    return [labels for *_, labels in stream.send(*QUESTIONS).answers[-3:]]


def test_erasure_leaves_nothing_that_only_that_record_had():
    secret = ticket(
        "s", "secretlabel", "login", text="zebrafish token", features={"owner": "quokka"}, hold=True
    )
    stream = taught().send(secret, ticket("w", text="axolotl"), tags("e", "narwhal"), *tickets(50, 200))
    words = [b"zebrafish", b"quokka", b"secretlabel", b"axolotl", b"narwhal"]
    assert all(word in pack(stream.prequential.state()) for word in words)
    stream.send({"amend": {"erase": ["s", "w", "e"]}})
    assert not any(word in pack(stream.prequential.state()) for word in words)
    never = taught().send(*tickets(50, 200))
    sizes = [len(each.prequential.model.featuriser.vocabulary) for each in (stream, never)]
    assert sizes[0] == sizes[1]  # so its pairs and 4-grams went too
    stream.restart()
    assert labelsets(stream) == [["billing"], ["login"], ["crash"]]
    assert set(stream.answers[-1][1]) == {"billing", "login", "crash"}


def test_an_undo_brings_back_what_a_correction_replaced_and_spares_other_times():
    stream = Stream().send(
        *[record | {"hold": True} if "text" in record else record for record in tickets(200)]
    )
    stream.send(*[tags(f"t{n}", "oops") for n in range(200)], time=100)
    assert labelsets(stream) == [["oops"]] * 3
    stream.send(*[ticket(f"n{n}", "new", text="novel") for n in range(20)], time=200)
    undo = {"undo_from": 50, "undo_to": 150}
    assert effect(stream.prequential.model, undo) == Effect(removed=200, kept=220, lost=0)
    assert labelsets(stream.send({"amend": undo})) == [["billing"], ["login"], ["crash"]]
    assert set(stream.answers[-1][1]) == {"billing", "login", "crash", "new"}
    assert stream.send(ticket("o", "oops"), ticket("p")).answers[-1][1]["oops"] >= 0  # it may come again


@pytest.mark.parametrize("learner", ["isoup", "isoup-mt"])
def test_labels_are_renamed_merged_and_retired_without_a_rebuild(learner):
    stream = taught(learner=learner)
    stream.send({"amend": {"rename": {"billing": "money", "crash": "login", "unseen": "money"}}}).restart()
    assert labelsets(stream) == [["money"], ["login"], ["login"]]
    stream.send(
        *tickets(100, 200), ticket("u", "unseen"), {"amend": {"retire": ["money"]}}, *tickets(50, 300)
    )
    stream.restart()
    assert labelsets(stream) == [[], ["login"], ["login"]]
    assert set(stream.answers[-1][1]) == {"login"}


def test_a_rebuild_is_costly_where_the_book_holds_little_of_what_was_learnt():
    erase = {"erase": ["t1"]}
    assert effect(taught(learner="isoup-mt").prequential.model, erase).costly
    model = taught().prequential.model
    assert not effect(model, erase).costly and effect(model, {"retire": ["login"]}) is None
    model.learner.forget_book()
    assert effect(model, erase) == Effect(0, 0, 200) and effect(model, erase).costly


def sharing():
    stream = Stream()
    stream.prequential.taught = []
    return stream


def shared_by(stream, partitions=2):
    return [*Outbox(partitions).lessons(stream.prequential.taught)]


def test_a_partition_learns_what_another_was_taught_however_it_is_cut():
    lessons, whole, cut = shared_by(sharing().send(*tickets(200))), sharing(), sharing()
    whole.prequential.learn_shared(lessons)
    for start in range(0, 200, 7):
        cut.prequential.learn_shared(lessons[start : start + 7])
        cut.restart()
    assert pack(cut.prequential.state()) == pack(whole.prequential.state())
    assert labelsets(whole) == [["billing"], ["login"], ["crash"]]
    assert (whole.prequential.shared, whole.counts) == (200, {"predicted": 3})


def test_an_amendment_also_stops_lessons_in_flight_but_not_later_ones():
    erase, sender = {"amend": {"erase": ["s"]}}, sharing()
    sender.send(ticket("s", "x", text="zebrafish"), erase, ticket("s", "x", text="harmless"))
    receiver = sharing().send(erase)
    receiver.restart()
    receiver.prequential.learn_shared(shared_by(sender))
    vocabulary = receiver.prequential.model.featuriser.vocabulary
    assert "text:harmless" in vocabulary and "text:zebrafish" not in vocabulary


def test_past_the_budget_the_lessons_that_were_answered_worst_are_shared():
    odd = [ticket(f"odd{n}", f"rare{n}", text=f"strange{n}") for n in range(10)]
    lessons = shared_by(sharing().send(*tickets(1000), *odd), partitions=20)
    assert BURST / 20 <= len(lessons) < 150
    assert sum("strange" in orjson.loads(lesson)[6] for lesson in lessons) == 10


def last_lesson(stream):
    model = stream.prequential.model
    truth = model.learner.book.lessons().truth
    return sorted(model.labels.name_of(label) for label in truth.labels[truth.indptr[-2] :])


def test_an_edit_after_an_undo_builds_on_what_came_back_and_the_undone_labels_are_a_repeat():
    stream = taught().send(ticket("1"), tags("1", "login")).send(tags("1", "junk"), time=100)
    stream.send({"amend": {"undo_from": 50}}, tags("1", "junk"), {"id": "1", "add": ["crash"]}, time=200)
    assert (last_lesson(stream), stream.counts["repeated"]) == (["crash", "login"], 1)


def test_an_edit_finds_a_label_by_its_old_name_or_its_new_one():
    stream = taught().send(ticket("1"), tags("1", "login", "crash"), ticket("2", text="locked token"))
    stream.send({"amend": {"rename": {"login": "access"}}}, {"id": "1", "remove": ["access"]})
    assert last_lesson(stream) == ["crash"]
    assert last_lesson(stream.send({"id": "2", "remove": ["login"], "reviewed": True})) == []


def test_an_undo_goes_by_the_time_of_an_early_label_and_keeps_a_rename():
    stream = taught().send(tags("1", "odd"), time=100).send(ticket("1"), time=300)
    stream.send({"amend": {"rename": {"odd": "even"}}})
    undo = {"undo_from": 50, "undo_to": 150}
    assert effect(stream.prequential.model, undo).removed == 1
    assert last_lesson(stream.send({"amend": undo}, ticket("2", "odd"))) == ["even"]
