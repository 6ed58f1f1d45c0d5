"""Resuming a run whose checkpoints are of format 1, with the model and the schedule that it had."""

from dataclasses import replace
from typing import Any

from kseqrec.data import EventLog, Split
from kseqrec.layers import SequenceAugmenter
from kseqrec.models import CGRec, CL4SRec, KSeqRec, S3Rec
from kseqrec.workflows.creating import model_of
from kseqrec.workflows.defaults import Schedule
from kseqrec.workflows.finishing import Plan


def without_columns(data: EventLog | Split) -> EventLog | Split:
    """Return the data without types and times, which the model of such a checkpoint cannot read."""
    log = data.log if isinstance(data, Split) else data
    log = log.with_catalog(catalog := log.catalog.with_schema((), has_visits=False))
    if not isinstance(data, Split):
        return log
    held_out = {name: replace(getattr(data, name), log=log) for name in ("validation", "test")}
    return replace(data, train=data.train.with_catalog(catalog), **held_out)


def with_its_schedule(plan: Plan) -> Plan:
    """Return the plan with the usual schedule, which a preset did not change."""
    return replace(plan, schedule=Schedule.of(plan.split.train, plan.settings))


def with_its_model(plan: Plan) -> Plan:
    """Return the plan with those of the model's defaults that have changed since."""
    given = plan.settings.model_settings
    defaults: dict[Any, Any] = {KSeqRec: {"second_step": False}, CGRec: {"domain_attention": False}}
    if given.get("preset"):
        defaults[S3Rec] = {"loss": "bpr", "pretraining": {"preset": None}}
        defaults[CL4SRec] = {"loss": "bce", "summary": "state", "augmenter": SequenceAugmenter()}
    design = defaults.get(model_of(plan.settings.model), {}) | given
    return replace(plan, settings=replace(plan.settings, model_settings=design))
