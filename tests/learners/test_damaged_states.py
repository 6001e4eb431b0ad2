"""A state with one array damaged is refused with a ValueError, or else is safe to go on with.

The learners are tried in another process, since a kernel that strays may crash or hang.
NUMBA_BOUNDSCHECK=1 also catches the strays that do neither.
"""

import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest

from isoup import Estimator
from isoup.learners.arrays import pack, unpack
from isoup.learners.errors import UserError
from isoup.learners.model import Model
from isoup.learners.model_file import SIGNATURE
from isoup.learners.registry import LEARNERS
from isoup.learners.rows import Row
from isoup.learners.trees.tables import Tables, plain, table
from tests.fixtures.batches import batch_of, learner_of

ROOT = Path(__file__).parents[2]
COLUMNS, LABELS = 12, 3
PAPERS = [name for name in LEARNERS if name != "isoup"]
EAGER_TREE = {"grace": 15, "tie": 1, "cuts": 4}
SMALL = {
    **dict.fromkeys(["isoup-rt", "isoup-mt"], EAGER_TREE),
    **dict.fromkeys(["bag-rt", "bag-mt"], EAGER_TREE | {"members": 2}),
    "htps": EAGER_TREE | {"buffer": 10, "classes": 8},
    "adwin-htps": EAGER_TREE | {"buffer": 10, "classes": 8, "members": 2},
    **{name: {"window": 30, "period": 25} for name in LEARNERS if name.startswith("mlcnn")},
    "ca-wnb": {"window": 30, "period": 25, "population": 4, "generations": 1, "density": "discrete"},
}


def lessons(seed, rows):
    """Numbers of both signs, missing ones and words, so that every kind of bin and column arises."""
    random = np.random.default_rng(seed)
    x = random.normal(size=(rows, COLUMNS))
    y = x[:, :LABELS] + x[:, -LABELS:] > 0.3
    x[:, 6:] = x[:, 6:] > 0.5
    x[random.random(x.shape) < 0.03] = np.nan
    return batch_of(x, y)


def trained(name):
    learner = learner_of(name, **SMALL.get(name, {}))
    learner.process(lessons(0, 240))
    return learner


def damages(array, random):
    """Other shapes and types; then odd values, in every cell, the first, the last and one at random."""
    yield from (None, array[:-1], array[:0], array[..., :-1], array[None], np.concatenate([array, array]))
    yield from (array.astype(np.float64) + 0.5, array[::-1], random.permutation(array))
    if array.dtype.kind == "f":
        odd = [np.nan, np.inf, -np.inf, -1, 0, 1e30]
    elif array.dtype.kind == "b":
        odd = [False, True]
    else:
        limits = np.iinfo(array.dtype)
        odd = [limits.max, limits.min or limits.max // 2, 0, 1, 2, min(len(array), limits.max), 100]
        yield array + 1
        yield array - 1
    for value in odd if array.size else ():
        for cells in slice(None), 0, -1, random.integers(array.size):
            damaged = array.copy()
            damaged.flat[cells] = value
            yield damaged


def takes(name, state):
    """Whether a model would accept the state; if so, it is put through all that a learner does."""
    learner = learner_of(name, **SMALL.get(name, {}))
    try:
        learner.load({key: array.copy() for key, array in state.items()})
    except ValueError:
        return False
    columns, labels = learner.extent
    if columns > COLUMNS or labels > LABELS:
        return False
    learner.process(lessons(1, 40))
    learner.keep_columns(np.arange(1, COLUMNS, dtype=np.int32))
    learner.process(lessons(2, 20))
    return True


def try_damages(name, share):
    """A seeded share of the damages, on every array."""
    random, outcomes = np.random.default_rng(0), []
    state = unpack(pack(trained(name).state()))
    assert takes(name, state)
    for key in sorted(state):
        for number, damaged in enumerate(damages(state[key], random)):
            if random.random() < share:
                print(name, key, number, flush=True)  # the last line tells what crashed
                others = {other: array for other, array in state.items() if other != key}
                outcomes.append(takes(name, others if damaged is None else others | {key: damaged}))
    assert 0.2 < np.mean(outcomes) < 0.8


def run_apart(*arguments):
    command = [sys.executable, "-m", "tests.learners.test_damaged_states", *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, cwd=ROOT)
    assert result.returncode == 0, result.stdout[-100:] + result.stderr[-2000:]


def test_a_sample_of_damages_leads_no_learner_astray():
    run_apart(0.1, *PAPERS)


def released(learner):
    with zipfile.ZipFile(ROOT / "tests/released/learners.zip") as archive:
        return unpack(archive.read(f"{learner}.model")[len(SIGNATURE) + 4 :])


def of_text():
    texts, tags = (
        [f"{words} {row}" for row in range(20) for words in ("tap drips", "lamp sparks")],
        [["a"], ["b"]] * 20,
    )
    return Estimator(threshold="per-label").partial_fit(texts, tags).model.state()


MODELS = {
    "isoup on text": of_text,
    "isoup on numbers": lambda: Model.restore(released("isoup")).state(),
    "released isoup-mt": lambda: released("isoup-mt"),
    "released nbmlc": lambda: released("nbmlc"),
}


def try_model_damages(name, share):
    """Of a whole model, with its names, labels and threshold."""
    state, random, refused = MODELS[name](), np.random.default_rng(0), 0
    for key in sorted(state):
        for number, damaged in enumerate(damages(state[key], random)):
            if random.random() > share:
                continue
            print(name, key, number, flush=True)
            arrays = {other: array.copy() for other, array in state.items() if other != key}
            try:
                model = Model.restore(arrays if damaged is None else arrays | {key: damaged.copy()})
            except UserError as error:
                assert "\n" not in str(error)
                refused += 1
            else:
                model.process([Row({"0": 2.0}, model.labels.names[:1], text="the tap sparks")] * 20)
    assert refused > 10


def test_a_damaged_model_is_refused_in_one_line_or_is_safe():
    run_apart(0.1, *MODELS)


@pytest.mark.slow
@pytest.mark.parametrize("name", [*PAPERS, *MODELS])
def test_no_damage_leads_a_learner_astray(name):
    run_apart(1, name)


def cycle(state):
    branch = np.flatnonzero(state["nodes.left"] * state["nodes.parent"])[0]
    state["nodes.left"][branch] = state["nodes.parent"][branch]


def endless_free_list(state):
    state["free_runs.first"][0, 1] = state["bins.length"][1] = 1


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda state: state["trees.root"].fill(10**9), "trees.root is out of range"),
        (cycle, "do not form trees"),
        (endless_free_list, "bins"),
        (lambda state: state["slopes.weight"].fill(np.nan), "slopes.weight is out of range"),
        (lambda state: state.clear(), "do not form trees"),
    ],
)
def test_a_refusal_names_the_fault(damage, message):
    state = unpack(pack(trained("isoup-mt").state()))
    damage(state)
    with pytest.raises(ValueError, match=message):
        learner_of("isoup-mt", **EAGER_TREE).load(state)


def test_a_field_that_is_not_stored_loads_as_zeros_and_an_unknown_one_is_ignored():
    old, new = (Tables({"t": table("rows", a="i4", **{name: "f8"})}, {"rows": 3}) for name in "bc")
    old["t"]["a"], old["t"]["b"], new["t"]["c"] = [1, 2, 3], 7, 8
    new.load(old.state())
    assert new["t"].tolist() == [(1, 0), (2, 0), (3, 0)]


def test_empty_arrays_cannot_claim_huge_tables():
    tables = Tables({"a": plain("f4", "rows", "blocks"), "b": plain("f4", "rows")}, {"rows": 0, "blocks": 0})
    with pytest.raises(ValueError, match="missing"):
        tables.load({"a": np.zeros((10**12, 0), np.float32)})


def test_a_state_takes_no_copy_of_the_tables():
    learner = trained("isoup-mt")
    assert np.shares_memory(learner.state()["slopes.weight"], learner.tables["slopes"])


if __name__ == "__main__":
    np.seterr(all="ignore")
    for name in sys.argv[2:]:
        (try_model_damages if name in MODELS else try_damages)(name, float(sys.argv[1]))
