"""RecTools' SASRec, one epoch a turn. Runs in the peer's environment."""

import sys
from typing import Any

from pytorch_lightning import Callback

from benchmarks.rectools_model import make_sasrec, read_dataset
from benchmarks.turns import Turns


class TakeTurns(Callback, Turns):
    def on_train_epoch_start(self, *_: Any) -> None:
        self.begin()

    def on_train_epoch_end(self, *_: Any) -> None:
        self.end()


events_file, loss, batch_size = sys.argv[1:]
model = make_sasrec(loss, int(batch_size), max_epochs=-1, callbacks=[TakeTurns()])
model.fit(read_dataset(events_file))
