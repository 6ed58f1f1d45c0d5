"""Layers that work in any Keras model."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from kseqrec.layers.common import Layer
from kseqrec.layers.domain_attention import DomainAttention
from kseqrec.layers.event_features import (
    EventFeature,
    LabelEmbedding,
    NumberEmbedding,
    TimeEmbedding,
)
from kseqrec.layers.hierarchical_predictor import HierarchicalPredictor
from kseqrec.layers.item_embedding import ItemEmbedding
from kseqrec.layers.masking import ItemMasker, SpanMasker
from kseqrec.layers.segment_summary import SegmentSummary
from kseqrec.layers.segments import Segments
from kseqrec.layers.sequence_augmenter import SequenceAugmenter
from kseqrec.layers.transformer_encoder import TransformerEncoder
from kseqrec.layers.whole_histories import WholeHistories

if TYPE_CHECKING:
    from kseqrec.objectives import (
        AttributeCandidates,
        ContrastiveObjective,
        DomainWeights,
        ItemCandidates,
        MIMHead,
        NextCategoryObjective,
        NextItemObjective,
        Objective,
    )

__all__ = [
    "AttributeCandidates",
    "ContrastiveObjective",
    "DomainAttention",
    "DomainWeights",
    "EventFeature",
    "HierarchicalPredictor",
    "ItemCandidates",
    "ItemEmbedding",
    "ItemMasker",
    "LabelEmbedding",
    "Layer",
    "MIMHead",
    "NextCategoryObjective",
    "NextItemObjective",
    "NumberEmbedding",
    "Objective",
    "SegmentSummary",
    "Segments",
    "SequenceAugmenter",
    "SpanMasker",
    "TimeEmbedding",
    "TransformerEncoder",
    "WholeHistories",
]


def __getattr__(name: str) -> Any:
    # The objectives are re-exported here. They import this package, so they are loaded lazily.
    if name in __all__:
        return getattr(import_module("kseqrec.objectives"), name)
    raise AttributeError(f"module 'kseqrec.layers' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
