"""Lists for single users and for all, in each turn: from an export if given a folder for one."""

import sys
from collections.abc import Sequence

import kseqrec
from benchmarks.turns import serve_in_turns
from kseqrec.serving import LoadedExport
from kseqrec.serving.wire import MAX_ROWS

events_file, method, *folder = sys.argv[1:]
log = kseqrec.read_events(events_file)
model = kseqrec.train(log, model=method, epochs=1, refit=False)
ids, ends = log.catalog.decode(log.item_ids).tolist(), log.offsets
histories = [ids[ends[user] : ends[user + 1]] for user in range(len(log.users))]
loaded = LoadedExport(kseqrec.export(model, folder[0])) if folder else None


def recommend(users: Sequence[int]) -> None:
    if loaded is None:
        kseqrec.recommend(model, [histories[users[0]]] if len(users) == 1 else log)
        return
    # A request is as wide as its longest history, so like lengths travel together.
    joined = ["\t".join(one) for one in sorted((histories[user] for user in users), key=len)]
    for start in range(0, len(joined), MAX_ROWS):
        rows = joined[start : start + MAX_ROWS]
        loaded.ask("serving_default", history=rows, k=[10] * len(rows))


serve_in_turns(recommend, range(len(log.users)))
