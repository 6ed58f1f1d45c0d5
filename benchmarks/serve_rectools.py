"""RecTools' lists for single users and for all, in each turn. Runs in the peer's environment."""

import sys
from functools import partial

from benchmarks.rectools_model import make_sasrec, read_dataset
from benchmarks.turns import serve_in_turns

dataset = read_dataset(sys.argv[1])
model = make_sasrec("BCE", 256, max_steps=1).fit(dataset)
recommend = partial(model.recommend, dataset=dataset, k=10, filter_viewed=True)
serve_in_turns(recommend, dataset.user_id_map.external_ids.tolist())
