"""S3-Rec (Zhou et al., CIKM 2020): pre-train on four tasks, then fine-tune."""

from collections.abc import Mapping
from typing import Any

from kseqrec.batches import max_segments
from kseqrec.catalog import Catalog
from kseqrec.layers import (
    AttributeCandidates,
    ItemCandidates,
    ItemMasker,
    MIMHead,
    SegmentSummary,
    SpanMasker,
    WholeHistories,
)
from kseqrec.layers.common import serializable
from kseqrec.models.backbone import Backbone, Preset
from kseqrec.models.sasrec import SASRec
from kseqrec.models.task import Task, batch_inputs, resolve_backbone

TASK_WEIGHTS = {"aap": 0.2, "mip": 1.0, "map": 1.0, "sp": 0.5}


@serializable
class S3RecPretrainer(Task):
    """x"""

    def __init__(
        self,
        catalog: Catalog,
        backbone: Backbone | None = None,
        preset: Preset = None,
        task_weights: Mapping[str, float] | None = None,
        mask_rate: float = 0.2,
        num_negatives: int = 256,
        **kwargs: Any,
    ) -> None:
        backbone = resolve_backbone(catalog, backbone, preset, kwargs)
        weights = {**TASK_WEIGHTS, **(task_weights or {})}
        heads = {
            task: MIMHead(sigmoid=preset == "paper", weight=weight, name=task)
            for task, weight in weights.items()
            if weight and (catalog.attributes or task in ("mip", "sp"))
        }
        items = backbone.item_embedding

        inputs = batch_inputs("item_ids", "segment_ids", "target_ids")
        item_ids, segment_ids = WholeHistories()(**inputs)
        masked_ids, hidden_ids = ItemMasker(mask_rate)(item_ids, segment_ids)
        states = backbone(masked_ids, segment_ids, causal=False)
        outputs = {}
        if heads.keys() & {"aap", "map"}:
            attributes = AttributeCandidates(catalog, items.hidden_dim)
        if "aap" in heads:
            outputs["aap"] = heads["aap"](items(masked_ids, ids_only=True), **attributes(masked_ids))
        if "mip" in heads:
            outputs["mip"] = heads["mip"](states, **ItemCandidates(items, num_negatives)(hidden_ids))
        if "map" in heads:
            outputs["map"] = heads["map"](states, **attributes(hidden_ids))
        if "sp" in heads:
            context_ids, span_ids, span_segment_ids = SpanMasker()(item_ids, segment_ids)
            summarize = SegmentSummary(max_segments(backbone.max_length))
            contexts, _ = summarize(backbone(context_ids, segment_ids, causal=False), segment_ids)
            spans, has_span = summarize(
                backbone(span_ids, span_segment_ids, causal=False), span_segment_ids
            )
            outputs["sp"] = heads["sp"](contexts, spans, valid=has_span)
        super().__init__(backbone, inputs, outputs, **kwargs)


@serializable
class S3Rec(SASRec):
    """x"""

    paper_loss = "bpr"
