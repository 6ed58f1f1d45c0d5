from kseqrec.data.event_log import EventLog
from kseqrec.data.splits import Holdout, Split
