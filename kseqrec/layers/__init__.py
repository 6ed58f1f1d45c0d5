"""Layers that work in any Keras model."""

from kseqrec.layers.candidates import AttributeCandidates, ItemCandidates
from kseqrec.layers.common import Layer
from kseqrec.layers.contrastive import ContrastiveObjective
from kseqrec.layers.domain_weights import DomainWeights
from kseqrec.layers.hierarchical_predictor import HierarchicalPredictor
from kseqrec.layers.item_embedding import ItemEmbedding
from kseqrec.layers.masking import ItemMasker, SpanMasker
from kseqrec.layers.mim_head import MIMHead
from kseqrec.layers.next_item import NextCategoryObjective, NextItemObjective
from kseqrec.layers.objective import Objective
from kseqrec.layers.segment_summary import SegmentSummary
from kseqrec.layers.segments import Segments
from kseqrec.layers.sequence_augmenter import SequenceAugmenter
from kseqrec.layers.transformer_encoder import TransformerEncoder
from kseqrec.layers.whole_histories import WholeHistories

__all__ = [
    "AttributeCandidates",
    "ContrastiveObjective",
    "DomainWeights",
    "HierarchicalPredictor",
    "ItemCandidates",
    "ItemEmbedding",
    "ItemMasker",
    "Layer",
    "MIMHead",
    "NextCategoryObjective",
    "NextItemObjective",
    "Objective",
    "SegmentSummary",
    "Segments",
    "SequenceAugmenter",
    "SpanMasker",
    "TransformerEncoder",
    "WholeHistories",
]
