import numpy as np
import pytest

from kseqrec.layers import ItemMasker, SpanMasker
from tests.helpers import array, ints

SEGMENTS = ints([[1] * 7 + [2] + [3] * 2 + [0] * 2] * 600)
ITEMS = np.where(SEGMENTS > 0, np.arange(10, 22), 0).astype("int32")


def test_items_are_masked_by_chance_and_each_last_one_always():
    masked, hidden = map(array, ItemMasker(rate=0.2)(ITEMS, SEGMENTS))
    expected = [0.2] * 6 + [1, 1, 0.2, 1, 0, 0]
    assert (masked == 1).mean(axis=0) == pytest.approx(expected, abs=0.06)
    assert np.array_equal(np.where(masked == 1, hidden, masked), ITEMS)
    assert not hidden[masked != 1].any()


def test_a_span_is_one_run_of_up_to_half_of_its_history():
    contexts, spans, span_segments = map(array, SpanMasker()(ITEMS, SEGMENTS))
    is_masked = contexts == 1
    assert np.array_equal(contexts[~is_masked], ITEMS[~is_masked])
    assert np.array_equal(spans[spans > 0], ITEMS[is_masked])
    assert np.array_equal(span_segments[spans > 0], SEGMENTS[is_masked])
    assert not span_segments[spans == 0].any()

    def runs(segment):
        return {tuple(np.flatnonzero(row)) for row in is_masked & (segment == SEGMENTS)}

    sizes_and_starts = [(size, start) for size in (1, 2, 3) for start in range(8 - size)]
    assert runs(1) == {tuple(range(start, start + size)) for size, start in sizes_and_starts}
    assert runs(2) == runs(0) == {()}
    assert runs(3) == {(8,), (9,)}
