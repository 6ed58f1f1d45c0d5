"""What the comparison with the baselines means, in a few sentences."""

from typing import Any

MIN_TARGETS = 30

_SMALL_LEAD = 0.05
_REPEATS = "Taken before"
_KINDS = {_REPEATS: "repeats", "New to the user": "items new to the user"}

Content = dict[str, Any]


def judge(comparison: list[Content], num_targets: int) -> dict[str, str]:
    """Return an `outcome` ("better", "worse", "unclear" or "untested") and its `text`."""
    if not num_targets:
        text = "The model is untested: the log has no event to spare for that."
        return {"outcome": "untested", "text": text}
    if num_targets < MIN_TARGETS:
        text = (
            f"With {num_targets} test targets, nothing can be said about whether the model beats "
            "a simple rule. Train it again when there are more events."
        )
        return {"outcome": "unclear", "text": text}

    model, *baselines = comparison
    baselines.sort(key=lambda baseline: -baseline["ndcg@10"])
    beaten_by = [baseline for baseline in baselines if baseline["model_lead"][1] < 0]
    level_with = [baseline for baseline in baselines if baseline["model_lead"][0] <= 0]
    rival = (beaten_by or level_with or baselines)[0]
    name, scores = rival["name"].lower(), f"{model['ndcg@10']:.4f} against {rival['ndcg@10']:.4f}"
    if beaten_by:
        text = (
            f"A simple rule beats the model: {name}. The model's NDCG@10 is {scores}. Serve that "
            "rule, or train again with more events or attributes."
        )
        return {"outcome": "worse", "text": text}
    if level_with:
        text = (
            f"The model is not clearly better than a simple rule: {name}. Its NDCG@10 is "
            f"{scores}, a gap that chance can explain, so that rule would do."
        )
        return {"outcome": "unclear", "text": text}
    text = (
        f"The model beats all {len(baselines)} simple rules by more than chance explains. Its "
        f"NDCG@10 is {scores} for the best of them: {name}."
    )
    if model["ndcg@10"] < (1 + _SMALL_LEAD) * rival["ndcg@10"]:
        text += f" The lead is under {_SMALL_LEAD:.0%}, so that rule may do."
    return {"outcome": "better", "text": text}


def findings(report: Content) -> list[str]:
    """Return sentences on where the model's lead lies, and on what it could not know."""
    sentences, groups = [], report["slices"].get("repeats", [])
    total = sum(group["items"] for group in groups)
    if report["exclude_seen"] and "test_unfiltered" not in report:
        if (share := sum(g["items"] for g in groups if g["group"] == _REPEATS) / max(total, 1)) > 0:
            sentences.append(f"{share:.1%} of the items to predict are repeats, which no list has.")
        groups = []
    for group in groups if len(groups) > 1 else ():
        rules = dict(group["ndcg@10"])
        own, best = rules.pop(report["model"]), max(rules, key=rules.__getitem__)
        sentences.append(
            f"On {_KINDS[group['group']]}, {group['items'] / total:.0%} of the items to predict, "
            f"it has {own:.4f} against {rules[best]:.4f} for {best.lower()}."
        )
    if share := report["unknown_share"]:
        sentences.append(
            f"{share:.1%} of the items to predict have no training event, so the model can "
            "at best know them by their description."
        )
    if bare := report.get("test_bare", report.get("test_unfiltered")):
        sentences.append(
            "These figures are for requests that give all that the log knows of each event. With "
            f"bare ids, NDCG@10 is {bare['ndcg@10']:.4f}."
        )
    if "test_unfiltered" in report:
        sentences.append(
            "Bare ids do not say what was of a type to predict, so no item is left out."
        )
    return sentences
