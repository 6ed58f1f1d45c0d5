"""Event logs: reading, splitting and packing. Only `to_dataset` loads TensorFlow."""

from kseqrec.data.event_log import EventLog
from kseqrec.data.holdout import Holdout
from kseqrec.data.id_lists import read_ids
from kseqrec.data.reading import read_again, read_events, read_split
from kseqrec.data.split_choice import choose_split
from kseqrec.data.splits import Split
from kseqrec.data.summary import SeenChoice, seen_choice, summarize

__all__ = [
    "EventLog",
    "Holdout",
    "SeenChoice",
    "Split",
    "choose_split",
    "read_again",
    "read_events",
    "read_ids",
    "read_split",
    "seen_choice",
    "summarize",
]
