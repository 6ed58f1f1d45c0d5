"""CL4SRec (Xie et al., ICDE 2022): next items, plus a contrast between augmented views."""

from typing import Any, Literal, get_args

from kseqrec.catalog import Catalog
from kseqrec.layers import SegmentSummary, SequenceAugmenter, WholeHistories
from kseqrec.layers.common import Tensor, serializable
from kseqrec.models.backbone import Backbone, Preset
from kseqrec.models.paper import Paper
from kseqrec.models.recommender import (
    PublishedModel,
    causal_states,
    next_item_losses,
    resolve_backbone,
)
from kseqrec.models.task import batch_inputs
from kseqrec.objectives import ContrastiveObjective
from kseqrec.objectives.next_item import Loss

Summary = Literal["items", "state", "states"]

# The paper tunes its rates for each log. These are those of ICLRec's implementation.
PRESET_RATES: dict[str, Any] = {"crop": 0.2, "mask": 0.7, "reorder": 0.2}


@serializable
class CL4SRec(PublishedModel):
    """SASRec with a contrastive loss that matches two augmented views of each history.

    Reference: Xie et al., ICDE 2022, "Contrastive Learning for Sequential Recommendation".

    Args:
        catalog: The items and their attributes.
        backbone: An existing backbone, which training updates in place. By default a new one.
        preset: "paper" for the paper's architecture and losses, with a contrast of states.
        loss: The next-item loss: "sampled_softmax" (the default), "softmax", "bce" or "bpr".
        num_negatives: Number of negative items that the sampled softmax draws per batch.
        augmenter: The layer that makes the views. By default it has the paper's three operators,
            with the preset at stronger rates: crop 0.2, mask 0.7 and reorder 0.2.
        summary: How a view is pooled into a vector: "items" (the default), "states" (the
            preset's) or "state". See `two_views`.
        contrastive_weight: Weight of the contrastive loss, λ in the paper. By default it is 0.5 for
            "items" and 0.1 otherwise. With 0 no views are made, and the model is SASRec.
        temperature: Temperature of the contrastive loss. By default it is 0.2, on cosine
            similarities. With the preset it is 1, on dot products.
        **kwargs: The model's `name` and `trainable`, and settings for a new backbone, such as
            `hidden_dim` (see `Backbone.create`).

    Examples:
        >>> sorted(CL4SRec(Catalog(["tea", "jam"]), hidden_dim=8).output)
        ['contrastive', 'next_item']
    """

    paper = Paper("sampled_softmax", epochs=80, learning_rate=0.002)

    def __init__(
        self,
        catalog: Catalog,
        backbone: Backbone | None = None,
        preset: Preset = None,
        loss: Loss | None = None,
        num_negatives: int = 512,
        augmenter: SequenceAugmenter | None = None,
        summary: Summary | None = None,
        contrastive_weight: float | None = None,
        temperature: float | None = None,
        **kwargs: Any,
    ) -> None:
        # First, so that a given one changes no seed.
        augmenter = augmenter or SequenceAugmenter(**(PRESET_RATES if preset else {}))
        backbone = resolve_backbone(catalog, backbone, preset, kwargs)
        loss = self.resolve_loss(loss, preset)
        summary = summary or ("states" if preset else "items")
        if contrastive_weight is None:
            contrastive_weight = 0.5 if summary == "items" else 0.1
        if temperature is None:
            temperature = 1.0 if preset else 0.2
        objective = ContrastiveObjective(
            temperature, contrastive_weight, cosine=not preset, name="contrastive"
        )

        inputs = batch_inputs(schema=backbone.schema)
        states = causal_states(backbone, inputs)
        outputs = next_item_losses(backbone, inputs, states, loss, num_negatives)
        if contrastive_weight:
            outputs["contrastive"] = objective(**two_views(backbone, inputs, augmenter, summary))

        super().__init__(backbone, inputs, outputs, **kwargs)
        self.settings = {
            "preset": preset,
            "loss": loss,
            "num_negatives": num_negatives,
            "augmenter": augmenter,
            "summary": summary,
            "contrastive_weight": contrastive_weight,
            "temperature": temperature,
        }


def two_views(
    backbone: Backbone,
    inputs: dict[str, Tensor],
    augmenter: SequenceAugmenter,
    summary: Summary = "items",
) -> dict[str, Tensor]:
    """Augment each history twice and pool each view into a vector, for a contrastive loss.

    Args:
        backbone: The backbone that embeds or encodes the views.
        inputs: The symbolic inputs from `batch_inputs`.
        augmenter: The layer that makes the views.
        summary: "items" uses the mean of a view's item vectors. This pulls together items that
            occur in one history, and cannot tell a reordered view from the original. "state" uses
            the encoder's last state, as the paper's formula does, which trains it to ignore which
            item came last. "states" uses the mean of all states, and so spares the last. Both cost
            two more encoder passes.

    Returns:
        The keyword arguments for a call of `ContrastiveObjective`.

    Examples:
        >>> backbone = Backbone.create(Catalog(["tea", "jam"]), hidden_dim=8)
        >>> list(two_views(backbone, batch_inputs(), SequenceAugmenter()))
        ['first', 'second', 'valid', 'user_ids']
    """
    if summary not in get_args(Summary):
        raise ValueError(f"{summary=} is unknown; use 'items', 'state' or 'states'.")
    if summary == "items" and not (augmenter.crop or augmenter.mask or augmenter.operators):
        raise ValueError("A mean of item vectors cannot see a reorder; use summary='states'.")
    augmenter.check_mask_id()
    histories, user_ids = (inputs["item_ids"], inputs["segment_ids"]), inputs["user_ids"]
    if summary == "items":
        histories = WholeHistories()(*histories, inputs["target_ids"], user_ids)

    def summarize_view() -> Tensor:
        if summary == "items":
            view, segment_ids = augmenter(*histories)
            return SegmentSummary("mean")(backbone.item_embedding(view), segment_ids, user_ids)
        view, segment_ids, columns = augmenter(*histories, backbone.columns_in(inputs))
        states = backbone(view, segment_ids, columns=columns)
        pool = SegmentSummary("last" if summary == "state" else "mean")
        return pool(states, segment_ids, user_ids)

    (first, valid), (second, _) = summarize_view(), summarize_view()
    return {"first": first, "second": second, "valid": valid, "user_ids": user_ids}
