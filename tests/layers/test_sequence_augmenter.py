from collections import Counter
from itertools import permutations

import keras
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from keras import ops

from kseqrec.layers import SequenceAugmenter
from tests.helpers import array, ints

OFF = {"crop": 0, "mask": 0, "reorder": 0}
WIDTH = 60
every_operator = pytest.mark.parametrize("operator", OFF)
percents = st.integers(1, 100)


def only(operator, rate, **kwargs):
    return SequenceAugmenter(**{**OFF, operator: rate}, **kwargs)


def view_of(augmenter, item_ids):
    return array(augmenter(ints(item_ids), training=True))


def assert_is_view(operator, percent, history, view):
    """`history` holds distinct items."""
    count = percent * len(history) // 100
    if operator == "crop":
        start = history.index(view[0])
        assert len(view) == max(count, 1)
        assert view == history[start : start + len(view)]
        return
    changed = [i for i, (a, b) in enumerate(zip(history, view, strict=True)) if a != b]
    if operator == "mask":
        assert [view[i] for i in changed] == [1] * count
    else:
        assert sorted(view) == sorted(history)
        assert not changed or changed[-1] - changed[0] < count


@every_operator
@pytest.mark.parametrize("side", ["left", "right"])
@given(percents)
def test_padded_histories_of_every_length(operator, side, percent):
    def pad(items):
        padding = [0] * (WIDTH - len(items))
        return padding + items if side == "left" else items + padding

    histories = [list(range(100 * n, 100 * n + n)) for n in range(WIDTH + 1)]
    source = ints([pad(history) for history in histories])
    before = source.copy()
    views = array(only(operator, percent / 100)(source, training=True))
    assert np.array_equal(source, before)
    assert not views[0].any()
    for history, row in zip(histories[1:], views[1:], strict=True):
        assert_is_view(operator, percent, history, row[row > 0].tolist())
        assert row.tolist() == pad(row[row > 0].tolist())


@every_operator
@given(percents, st.lists(st.lists(st.integers(1, 15), max_size=4), min_size=3, max_size=3))
def test_nothing_crosses_between_packed_histories(operator, percent, lengths):
    segment_ids = np.zeros((3, WIDTH), "int32")
    for row, sizes in zip(segment_ids, lengths, strict=True):
        row[: sum(sizes)] = np.repeat(1 + np.arange(len(sizes)), sizes)
    source = ints(np.where(segment_ids, 2 + np.arange(3 * WIDTH).reshape(3, -1), 0))

    views, view_ids = map(array, only(operator, percent / 100)(source, segment_ids, training=True))
    assert np.array_equal(view_ids, np.where(views > 0, segment_ids, 0))
    assert not views[segment_ids == 0].any()
    for row, sizes in enumerate(lengths):
        for segment in range(1, len(sizes) + 1):
            columns = np.flatnonzero(view_ids[row] == segment)
            history = source[row, segment_ids[row] == segment].tolist()
            assert_is_view(operator, percent, history, views[row, columns].tolist())
            assert columns[-1] - columns[0] == len(columns) - 1


@pytest.mark.parametrize(
    ("operator", "rate", "outcomes"),
    [
        ("crop", 0.5, [(2, 3, 0, 0), (3, 4, 0, 0), (4, 5, 0, 0)]),
        ("mask", 0.3, [(1, 3, 4, 5), (2, 1, 4, 5), (2, 3, 1, 5), (2, 3, 4, 1)]),
        ("reorder", 0.5, [(3, 2, 4, 5), (2, 4, 3, 5), (2, 3, 5, 4), *[(2, 3, 4, 5)] * 3]),
        ("reorder", 1, list(permutations((2, 3, 4, 5)))),
    ],
)
def test_every_outcome_has_its_fair_chance(operator, rate, outcomes):
    seen = Counter(map(tuple, view_of(only(operator, rate), [[2, 3, 4, 5]] * 12_000).tolist()))
    expected = {view: 12_000 * n / len(outcomes) for view, n in Counter(outcomes).items()}
    assert seen == pytest.approx(expected, rel=0.15)


def test_each_history_of_a_row_draws_one_operator_of_its_own():
    source, segment_ids = ints([range(2, 42)] * 3000), ints([[1] * 20 + [2] * 20] * 3000)
    views = array(SequenceAugmenter()(source, segment_ids, training=True)[0]).reshape(-1, 2, 20)
    operators = np.select([(views == 0).any(-1), (views == 1).any(-1)], [0, 1], 2)
    assert np.bincount(3 * operators[:, 0] + operators[:, 1]) == pytest.approx([333] * 9, rel=0.2)
    for view, operator in zip(views[:50, 0], operators[:50, 0], strict=True):
        name, percent = [("crop", 60), ("mask", 30), ("reorder", 60)][operator]
        assert_is_view(name, percent, list(range(2, 22)), view[view > 0].tolist())


def test_a_count_is_not_lost_to_rounding():
    assert (view_of(only("mask", 0.29), [[7] * 100]) == 1).sum() == 29
    assert (view_of(only("mask", 1 / 3), [[7] * 9 + [0] * 91]) == 1).sum() == 3


@every_operator
def test_tr2_short_and_long_histories(operator):
    source = ints([[2] + [0] * 11, [2, 3] + [0] * 10, [*range(2, 12), 0, 0]])
    before = source.copy()
    augmenter = only(operator, getattr(SequenceAugmenter(), operator))
    views = np.stack([array(augmenter(source, training=True)) for _ in range(10)])
    assert np.array_equal(source, before)
    assert views.any(axis=-1).all()
    assert not views[:, source == 0].any()
    assert len(np.unique(views[:, 2], axis=0)) > 2


def test_a_seed_repeats_the_views():
    def views(seed):
        augmenter = SequenceAugmenter(seed=seed)
        return [view_of(augmenter, [range(2, 22)] * 4).tolist() for _ in range(2)]

    assert views(3) == views(3) != views(4)


def test_under_xla_views_differ_from_step_to_step_and_from_each_other():
    source, augmenter = ints([range(2, 22)] * 8), SequenceAugmenter()

    class Recorder(keras.Model):
        def __init__(self):
            super().__init__()
            self.augmenter = augmenter
            self.scale = self.add_weight(shape=())
            self.views = self.add_weight((2, 8, 20), "zeros", "int32", trainable=False)

        def call(self, ids, training=False):
            self.views.assign(ops.stack([self.augmenter(ids), self.augmenter(ids)]))
            return self.scale * ops.ones((8, 1))

    model = Recorder()
    model.compile("sgd", "mse", jit_compile=True)
    views = []
    for _ in range(2):
        model.fit(source, np.zeros((8, 1)), batch_size=8, verbose=0)
        views.extend(array(model.views))
    assert len(np.unique([source, *views], axis=0)) == 5


def test_inference_changes_nothing_but_augment_always_does():
    source, segment_ids = ints([range(2, 22)]), ints([[1] * 10 + [2] * 10])
    augmenter = only("mask", 0.5)
    assert np.array_equal(array(augmenter(source)), source)
    assert np.array_equal([*map(array, augmenter(source, segment_ids))], [source, segment_ids])
    assert (array(augmenter.augment(source)) == 1).sum() == 10


@pytest.mark.parametrize(("padding", "expected"), [(None, [7, 0]), ("left", [0, 7])])
def test_the_side_can_be_named_for_batches_that_do_not_show_it(padding, expected):
    assert view_of(only("crop", 0.5, padding=padding), [[7, 7]]).tolist() == [expected]


def test_each_row_keeps_its_side_and_a_full_one_follows_the_batch():
    views = view_of(only("crop", 0.5), [[7, 7, 0], [0, 7, 7], [7, 7, 7]])
    assert views.tolist() == [[7, 0, 0], [0, 0, 7], [0, 0, 7]]


@pytest.mark.skipif(keras.backend.backend() == "tensorflow", reason="tf.data works there")
def test_tf_data_on_another_backend_is_refused(simulated):
    with pytest.raises(RuntimeError, match="needs the TensorFlow backend"):
        simulated.to_dataset(augment=SequenceAugmenter())


def test_float_ids_come_through_mixed_precision_whole():
    augmenter = only("crop", 0.5, dtype="mixed_bfloat16")
    view = augmenter(np.full((1, 2), 70_001, "float32"), training=True)
    assert array(view).tolist() == [[70_001, 0]]


@keras.saving.register_keras_serializable(package="tests")
def drop_odd_items(item_ids, segments, seed):
    return ops.where(item_ids % 2 == 1, 0, item_ids + 100)


def test_an_own_operator_is_kept_from_gaps_padding_and_empty_views():
    config = SequenceAugmenter(**OFF, operators=[drop_odd_items]).get_config()
    views = view_of(SequenceAugmenter.from_config(config), [[0, 2, 3, 4, 5], [0, 0, 0, 3, 5]])
    assert views.tolist() == [[0, 0, 0, 102, 104], [0, 0, 0, 3, 5]]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"crop": 60}, "crop=60 must be a share"),
        ({"reorder": float("nan")}, "reorder=nan"),
        (OFF, "No operator is left"),
        ({"mask_id": 0}, "which is padding"),
        ({"padding": "pre"}, "use 'left' or 'right'"),
        ({"operators": ["crop"]}, "must be functions"),
    ],
)
def test_settings_that_cannot_work_are_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        SequenceAugmenter(**arguments)
