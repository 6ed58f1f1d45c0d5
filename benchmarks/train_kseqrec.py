"""One of our models with its defaults, one epoch a turn."""

import sys
from typing import Any

import keras

import kseqrec
from benchmarks.turns import Turns


class TakeTurns(keras.callbacks.Callback, Turns):
    def on_epoch_begin(self, *_: Any) -> None:
        self.begin()

    def on_epoch_end(self, *_: Any) -> None:
        self.end()


events_file, method, loss = sys.argv[1:]
train = kseqrec.read_events(events_file)
model = getattr(kseqrec.models, method)(train.catalog, loss=None if loss == "default" else loss)
model.compile(optimizer="adam")
model.fit(train.to_dataset(), epochs=10**6, callbacks=[TakeTurns()], verbose=0)
