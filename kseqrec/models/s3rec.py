"""S3-Rec (Zhou et al., CIKM 2020): pre-train on four tasks, then fine-tune."""

from collections.abc import Mapping
from typing import Any, Self

import keras

from kseqrec.batches import ENTRIES
from kseqrec.catalog import Catalog
from kseqrec.layers import ItemMasker, SegmentSummary, SpanMasker, WholeHistories
from kseqrec.layers.common import Columns, Config, Tensor, serializable
from kseqrec.models.backbone import Backbone, Preset
from kseqrec.models.paper import Paper
from kseqrec.models.recommender import PublishedModel, resolve_backbone
from kseqrec.models.sasrec import SASRec
from kseqrec.models.task import batch_inputs
from kseqrec.objectives import AttributeCandidates, ItemCandidates, MIMHead
from kseqrec.objectives.mim_head import MIMLoss

TASK_WEIGHTS = {"aap": 0.2, "mip": 1.0, "map": 1.0, "sp": 0.5}
_ATTRIBUTE_TASKS = ("aap", "map")
_LABELS = {"info_nce": 128, "bce": 1024}  # The most attributes that a step compares.


@serializable
class S3RecPretrainer(PublishedModel):
    """S3-Rec's self-supervised pre-training model, with bidirectional attention.

    Four tasks each maximise the mutual information between a pair of views:

    - `aap` (associated attribute prediction): an unmasked item, and its attributes.
    - `mip` (masked item prediction): the context of a masked position, and the hidden item.
    - `map` (masked attribute prediction): that context, and the hidden item's attributes.
    - `sp` (segment prediction): a history with one span masked, and that span.

    Fit it, then pass `pretrainer.backbone` to `S3Rec` for fine-tuning.

    Reference: Zhou et al., CIKM 2020, "S3-Rec: Self-Supervised Learning for Sequential
    Recommendation with Mutual Information Maximization".

    Args:
        catalog: The items and their attributes. Without attributes, `aap` and `map` are left out.
        backbone: An existing backbone, which training updates in place. By default a new one.
        preset: "paper" for the paper's architecture, its sigmoid on the critics of `mip` and `sp`,
            and the attribute loss of its authors' program.
        task_weights: Loss weights by task, which override the paper's (`aap` 0.2, `mip` 1, `map` 1,
            `sp` 0.5). A weight of 0 drops a task.
        mask_rate: Probability that an item is masked.
        num_negatives: Number of negative items that `mip` draws per batch.
        attribute_loss: The loss of `aap` and `map`. "info_nce" (the default) is the paper's
            formula, in which `aap` reads an item's own vector. "bce" (the preset's) is the authors'
            multi-label loss, in which both tasks read the encoder's states.
        **kwargs: The model's `name` and `trainable`, and settings for a new backbone, such as
            `hidden_dim` (see `Backbone.create`).

    Examples:
        >>> catalog = Catalog(["tea", "jam"], {"tea": ["drink", "hot"]})
        >>> sorted(S3RecPretrainer(catalog, task_weights={"sp": 0}, hidden_dim=8).output)
        ['aap', 'map', 'mip']
    """

    # The authors take about 17 times as many steps, at a constant 0.001.
    paper = Paper(epochs=160, learning_rate=0.006, anneals=True)

    def __init__(
        self,
        catalog: Catalog,
        backbone: Backbone | None = None,
        preset: Preset = None,
        task_weights: Mapping[str, float] | None = None,
        mask_rate: float = 0.2,
        num_negatives: int = 256,
        attribute_loss: MIMLoss | None = None,
        **kwargs: Any,
    ) -> None:
        backbone = resolve_backbone(catalog, backbone, preset, kwargs)
        items = backbone.item_embedding
        # Both of SP's views are normalised states, whose plain dot product is large enough to
        # swamp the other tasks' gradients.
        temperatures = {"sp": items.hidden_dim**0.5}
        attribute_loss = attribute_loss or ("bce" if preset else "info_nce")
        is_multi_label = attribute_loss == "bce"

        def head_for(task: str, weight: float) -> MIMHead:
            if is_multi_label and task in _ATTRIBUTE_TASKS:
                return MIMHead(loss="bce", weight=weight, name=task)
            return MIMHead(temperatures.get(task, 1), preset == "paper", weight=weight, name=task)

        weights = _active_tasks(catalog, task_weights or {})
        heads = {task: head_for(task, weight) for task, weight in weights.items()}

        inputs = batch_inputs(schema=backbone.schema)
        batch = [inputs[name] for name in ENTRIES]
        item_ids, segment_ids, columns = WholeHistories()(*batch, backbone.columns_in(inputs))
        masked_ids, hidden_ids = ItemMasker(mask_rate)(item_ids, segment_ids)
        states = backbone(masked_ids, segment_ids, causal=False, columns=columns)
        for_sp = item_ids, segment_ids, columns, inputs["user_ids"]
        if preset:  # Its sigmoid leaves `sp` too little to teach to encode all rows twice more.
            for_sp = keras.tree.map_structure(lambda rows: rows[::4, :], for_sp)
        # Keras keeps only what reaches an output, so a dropped task costs nothing.
        views = {
            "mip": (states, ItemCandidates(items, num_negatives)(hidden_ids)),
            "sp": _segment_views(backbone, *for_sp),
        }
        if catalog.attributes:
            attributes = AttributeCandidates(catalog, items.hidden_dim, _LABELS[attribute_loss])
            # A vector that has its attributes added in would give them away.
            unmasked = states if is_multi_label else items(masked_ids, ids_only=True)
            views["aap"] = (unmasked, attributes(masked_ids))
            views["map"] = (states, attributes(hidden_ids))
        outputs = {task: head(views[task][0], **views[task][1]) for task, head in heads.items()}

        super().__init__(backbone, inputs, outputs, **kwargs)
        self.settings = {
            "preset": preset,
            "task_weights": {**TASK_WEIGHTS, **(task_weights or {})},
            "mask_rate": mask_rate,
            "num_negatives": num_negatives,
            "attribute_loss": attribute_loss,
        }

    @classmethod
    def from_config(cls, config: Config) -> Self:
        return super().from_config({"attribute_loss": "info_nce", **config})  # As in format 1.


@serializable
class S3Rec(SASRec):
    """S3-Rec's fine-tuning model, which trains a pre-trained backbone to predict the next item.

    Attention is causal, as in `SASRec`.

    Reference: Zhou et al., CIKM 2020, "S3-Rec: Self-Supervised Learning for Sequential
    Recommendation with Mutual Information Maximization".

    Args:
        catalog: The items and their attributes.
        backbone: The backbone of a fitted `S3RecPretrainer`, which training updates in place.
            Without one, this is the same model without pre-training.
        preset: "paper" for the paper's architecture, and the BCE loss of its authors' program.
        loss: The next-item loss: "sampled_softmax" (the default), "softmax", "bce" or "bpr".
        num_negatives: Number of negative items that the sampled softmax draws per batch.
        **kwargs: The model's `name` and `trainable`, and settings for a new backbone, such as
            `hidden_dim` (see `Backbone.create`).

    Examples:
        >>> pretrainer = S3RecPretrainer(Catalog(["tea", "jam"]), hidden_dim=8)
        >>> list(S3Rec(pretrainer.catalog, backbone=pretrainer.backbone).output)
        ['next_item']
    """

    paper = Paper("bce", learning_rate=0.002, monitor="mrr@10", negatives=99)
    pretrainer_class = S3RecPretrainer


def _segment_views(
    backbone: Backbone, item_ids: Tensor, segment_ids: Tensor, columns: Columns, user_ids: Tensor
) -> tuple[Tensor, dict[str, Tensor]]:
    """Return the two views of `sp`: each history with a span masked, and that span."""
    context_ids, *span = SpanMasker()(item_ids, segment_ids, columns)

    def summarize(ids: Tensor, segment_ids: Tensor, columns: Columns) -> Tensor:
        states = backbone(ids, segment_ids, causal=False, columns=columns)
        return SegmentSummary()(states, segment_ids, user_ids)

    contexts, _ = summarize(context_ids, segment_ids, columns)
    spans, valid = summarize(*span)
    return contexts, {"positives": spans, "valid": valid, "user_ids": user_ids}


def _active_tasks(catalog: Catalog, changes: Mapping[str, float]) -> dict[str, float]:
    if changes.keys() - TASK_WEIGHTS.keys() or min(changes.values(), default=0) < 0:
        raise ValueError(
            f"task_weights={dict(changes)} must map some of {list(TASK_WEIGHTS)} to 0 or more."
        )
    weights = {
        task: weight
        for task, weight in {**TASK_WEIGHTS, **changes}.items()
        if weight and (catalog.attributes or task not in _ATTRIBUTE_TASKS)
    }
    if not weights:
        raise ValueError("No task is left to train; `aap` and `map` also need item attributes.")
    return weights
