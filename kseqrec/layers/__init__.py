"""Layers that work in any Keras model."""

from kseqrec.layers.candidates import AttributeCandidates, ItemCandidates
from kseqrec.layers.item_embedding import ItemEmbedding
from kseqrec.layers.masking import ItemMasker, SpanMasker
from kseqrec.layers.mim_head import MIMHead
from kseqrec.layers.next_item import NextItemObjective
from kseqrec.layers.objective import Objective
from kseqrec.layers.segment_summary import SegmentSummary
from kseqrec.layers.transformer_encoder import TransformerEncoder
from kseqrec.layers.whole_histories import WholeHistories

__all__ = [
    "AttributeCandidates",
    "ItemCandidates",
    "ItemEmbedding",
    "ItemMasker",
    "MIMHead",
    "NextItemObjective",
    "Objective",
    "SegmentSummary",
    "SpanMasker",
    "TransformerEncoder",
    "WholeHistories",
]
