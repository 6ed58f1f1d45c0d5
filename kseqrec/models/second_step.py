"""KSeqRec's second scoring step: its layers, and how their tables are filled from a log."""

from typing import Any

import numpy as np
from keras import ops
from scipy import sparse

from kseqrec.catalog import Catalog, Indices
from kseqrec.data import EventLog
from kseqrec.data.item_statistics import NUM_STATISTICS, audience_vectors, item_statistics
from kseqrec.data.words import bags_of, word_matrix
from kseqrec.layers.common import Layer
from kseqrec.layers.pair_features import BAG_TERMS, BAG_WIDTH, PairFeatures
from kseqrec.layers.reranker import Reranker
from kseqrec.schema import Schema


class SecondStep(Layer):
    """Holds the `pairs` that describe each candidate, and the `reranker` that scores them."""

    def __init__(self, catalog: Catalog, num_terms: int, schema: Schema) -> None:
        super().__init__(name="second_step")
        self.pairs = PairFeatures(catalog.num_tokens, NUM_STATISTICS, num_terms, schema)
        self.reranker = Reranker(self.pairs.width, trainable=False)
        self.built = True

    def read_items(self, catalog: Catalog) -> Any:
        """Take in the items' words and labels, and return a sparse matrix of them all."""
        matrices = word_matrix(catalog), catalog.label_matrix()
        term_ids, weights = bags_of(matrices, BAG_WIDTH, BAG_TERMS)
        self.pairs.term_ids.assign(term_ids)
        self.pairs.term_weights.assign(weights)
        return sparse.hstack(matrices, "csr")

    def adapt(self, log: EventLog) -> None:
        """Replace what is known from events."""
        self.pairs.statistics.assign(item_statistics(log))
        self.pairs.audiences.assign(audience_vectors(log, self.pairs.audiences.shape[1]))

    def copy_from(self, old: "SecondStep", sources: Indices) -> None:
        """Take over what another has learned. `sources` has its index for each of ours."""
        self.pairs.statistics.assign(ops.convert_to_numpy(old.pairs.statistics)[sources])
        audiences = np.zeros(self.pairs.audiences.shape, np.float32)
        dim = min(audiences.shape[1], old.pairs.audiences.shape[1])  # The last matter most.
        audiences[:, -dim:] = ops.convert_to_numpy(old.pairs.audiences)[sources, -dim:]
        self.pairs.audiences.assign(audiences)
        if self.pairs.width == old.pairs.width:  # It grows if the model starts to read visits.
            self.reranker.set_weights(old.reranker.get_weights())
