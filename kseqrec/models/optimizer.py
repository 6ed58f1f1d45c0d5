"""The optimiser with which the models reach their published figures."""

import keras

from kseqrec.models.backbone import Preset, check_preset

LEARNING_RATE, WEIGHT_DECAY = 0.005, 0.6


def make_optimizer(
    steps: int,
    preset: Preset = None,
    learning_rate: float = LEARNING_RATE,
    weight_decay: float = WEIGHT_DECAY,
) -> keras.optimizers.Optimizer:
    """Return AdamW with warm-up, cosine decay and strong weight decay, or the papers' plain Adam.

    Args:
        steps: How long training will take: `epochs * len(dataset)`. The rate then reaches 0.
        preset: "paper" for Adam at 0.001.
        learning_rate: At the end of the warm-up.
        weight_decay: Each step takes this times its learning rate off the weights.
    """
    check_preset(preset)
    if preset == "paper":
        return keras.optimizers.Adam(0.001)
    schedule = keras.optimizers.schedules.CosineDecay(
        0.0, steps - steps // 20, warmup_target=learning_rate, warmup_steps=steps // 20
    )
    optimizer = keras.optimizers.AdamW(schedule, weight_decay=weight_decay)
    optimizer.exclude_from_weight_decay(var_names=["bias", "gamma", "beta"])
    return optimizer
