"""Event logs: reading, splitting and packing. Only `to_dataset` loads TensorFlow."""

from kseqrec.data.event_log import EventLog
from kseqrec.data.reading import read_events
from kseqrec.data.splits import Holdout, Split

__all__ = ["EventLog", "Holdout", "Split", "read_events"]
