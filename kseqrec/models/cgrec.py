"""CGRec (Park et al., CIKM 2023): one model for several domains, guided by their categories."""

import warnings
from typing import Any, Self

import keras
from keras import ops

from kseqrec.catalog import Catalog
from kseqrec.data import EventLog
from kseqrec.layers import HierarchicalPredictor
from kseqrec.layers.common import Config, serializable
from kseqrec.models.backbone import Backbone, Preset
from kseqrec.models.paper import Paper
from kseqrec.models.recommender import (
    PublishedModel,
    causal_states,
    next_item_losses,
    resolve_backbone,
    weighted_targets,
)
from kseqrec.models.task import batch_inputs
from kseqrec.objectives import NextCategoryObjective
from kseqrec.objectives.next_item import Loss


@serializable
class CGRec(PublishedModel):
    """A cross-domain model that predicts the next item's categories level by level, then the item.

    It is SASRec with category embeddings and a `HierarchicalPredictor`. For the method's other
    half, which re-weights the domains, fit it with `kseqrec.callbacks.ShapleyReweighter`.

    Reference: Park et al., CIKM 2023, "Cracking the Code of Negative Transfer: A Cooperative Game
    Theoretic Approach for Cross-Domain Sequential Recommendation".

    Args:
        catalog: The items, with their domains, categories or both.
        backbone: An existing backbone, which training updates in place. By default a new one.
        preset: "paper" for the paper's architecture and BPR loss.
        loss: The loss at every level: "sampled_softmax" (the default), "softmax", "bce" or "bpr".
        num_negatives: Number of negative items that the sampled softmax draws per batch.
        level_weight: Weight of each category level's loss. By default 0.1, or 1 with the preset.
        domain_attention: Whether a request for one domain gets a query of its own, from a
            `DomainAttention`. By default it does, but not with the preset.
        **kwargs: The model's `name` and `trainable`, and settings for a new backbone, such as
            `hidden_dim` (see `Backbone.create`).

    Examples:
        >>> catalog = Catalog(["jam", "saw"], domains={"jam": "food", "saw": "tools"})
        >>> list(CGRec(catalog, hidden_dim=8).output)
        ['level_1', 'next_item', 'in_domain']
    """

    paper = Paper("bpr")
    reads_categories = True

    def __init__(
        self,
        catalog: Catalog,
        backbone: Backbone | None = None,
        preset: Preset = None,
        loss: Loss | None = None,
        num_negatives: int = 512,
        level_weight: float | None = None,
        domain_attention: bool | None = None,
        **kwargs: Any,
    ) -> None:
        if backbone is None:
            kwargs = {"use_categories": True, "score_ids_only": bool(preset), **kwargs}
        backbone = resolve_backbone(catalog, backbone, preset, kwargs)
        items, loss = backbone.item_embedding, self.resolve_loss(loss, preset)
        if items.catalog.levels != catalog.levels:
            raise ValueError(
                "The backbone's catalogue has other domains or categories. Read the log with "
                "`domain=` and `hierarchy=` before you make the backbone."
            )
        if level_weight is None:
            level_weight = 1.0 if preset else 0.1
        if domain_attention is None:
            domain_attention = not preset
        num_levels = len(items.catalog.levels) + 1
        predictor = HierarchicalPredictor(num_levels, residual=not preset, name="predictor")

        inputs = batch_inputs("item_ids", "segment_ids", "target_ids", schema=backbone.schema)
        *for_categories, for_items = predictor(causal_states(backbone, inputs))
        targets, outputs = weighted_targets(items.catalog, inputs), {}
        for level, queries in enumerate(for_categories, 1):
            name = f"level_{level}"
            objective = NextCategoryObjective(items, level, loss, weight=level_weight, name=name)
            outputs[name] = objective(queries, **targets)
        outputs |= next_item_losses(
            backbone, inputs, for_items, loss, num_negatives, domain_attention, targets
        )

        super().__init__(backbone, inputs, outputs, **kwargs)
        self.settings = {
            "preset": preset,
            "loss": loss,
            "num_negatives": num_negatives,
            "level_weight": level_weight,
            "domain_attention": domain_attention,
        }

    @classmethod
    def from_config(cls, config: Config) -> Self:
        return super().from_config({"domain_attention": False, **config})  # Format 1 had none.

    @classmethod
    def for_log(cls, log: EventLog, **settings: Any) -> Self:
        """Create the model for a training log, and warn if it has no domains or categories."""
        if not log.catalog.levels:
            warnings.warn(
                "CGRec has no domains or categories to work with. Name their columns with "
                "`domain=` and `hierarchy=`.",
                stacklevel=2,
            )
        return super().for_log(log, **settings)

    def default_callbacks(
        self, log: EventLog, batch_size: int, seed: int
    ) -> list[keras.callbacks.Callback]:
        """Return a list with a `ShapleyReweighter` if there are several domains, or else empty."""
        from kseqrec.callbacks import ShapleyReweighter  # Loads all of ranking.

        return (
            [ShapleyReweighter(log, batch_size, seed=seed)] if len(self.catalog.domains) > 1 else []
        )

    def describe(self) -> dict[str, Any]:
        """Return the weight of each domain, for the training report."""
        domains = self.catalog.domains
        weights = ops.convert_to_numpy(self.get_layer("domain_weights").factors) if domains else []
        return {"domain_weights": dict(zip(domains, map(float, weights), strict=True))}
