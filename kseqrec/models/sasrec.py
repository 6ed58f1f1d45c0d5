"""SASRec (Kang and McAuley, 2018)."""

from typing import Any

from kseqrec.catalog import Catalog
from kseqrec.layers.common import serializable
from kseqrec.models.backbone import Backbone, Preset
from kseqrec.models.recommender import (
    PublishedModel,
    causal_states,
    next_item_losses,
    resolve_backbone,
)
from kseqrec.models.task import batch_inputs
from kseqrec.objectives.next_item import Loss


@serializable
class SASRec(PublishedModel):
    """A causal self-attention model in which every position predicts the next item.

    Reference: Kang and McAuley, ICDM 2018, "Self-Attentive Sequential Recommendation".

    Args:
        catalog: The items and their attributes.
        backbone: An existing backbone, which training updates in place. By default a new one.
        preset: "paper" for the paper's architecture and BCE loss.
        loss: The next-item loss: "sampled_softmax" (the default), "softmax", "bce" or "bpr".
        num_negatives: Number of negative items that the sampled softmax draws per batch.
        domain_attention: Whether a request for one domain gets a query of its own, from a
            `DomainAttention`. It has no effect without several domains.
        **kwargs: The model's `name` and `trainable`, and settings for a new backbone, such as
            `hidden_dim` (see `Backbone.create`).

    Examples:
        >>> list(SASRec(Catalog(["tea", "jam"]), hidden_dim=8).output)
        ['next_item']
    """

    def __init__(
        self,
        catalog: Catalog,
        backbone: Backbone | None = None,
        preset: Preset = None,
        loss: Loss | None = None,
        num_negatives: int = 512,
        domain_attention: bool = False,
        **kwargs: Any,
    ) -> None:
        backbone = resolve_backbone(catalog, backbone, preset, kwargs)
        loss = self.resolve_loss(loss, preset)
        inputs = batch_inputs("item_ids", "segment_ids", "target_ids", schema=backbone.schema)
        states = causal_states(backbone, inputs)
        outputs = next_item_losses(backbone, inputs, states, loss, num_negatives, domain_attention)
        super().__init__(backbone, inputs, outputs, **kwargs)
        self.settings = {
            "loss": loss,
            "num_negatives": num_negatives,
            "domain_attention": domain_attention,
        }
