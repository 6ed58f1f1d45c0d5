from hypothesis import given
from hypothesis import strategies as st

from kseqrec.data import EventLog
from kseqrec.data.packing import pack
from kseqrec.layers import WholeHistories
from tests.helpers import array


@given(st.lists(st.text("abc", min_size=2, max_size=8), min_size=1, max_size=20))
def test_packed_histories_come_back_whole(histories):
    log = EventLog.from_histories(dict(enumerate(histories)))
    items, segments = map(array, WholeHistories()(**pack(log.item_ids, log.offsets, 7)))
    found = [
        "".join(log.catalog.decode(row[numbers == number]))
        for row, numbers in zip(items, segments, strict=True)
        for number in set(numbers) - {0}
    ]
    assert sorted(found) == sorted(histories)
