"""Read a log, once a turn."""

import sys

from benchmarks.turns import Turns
from kseqrec import read_events

turns = Turns()
while True:
    turns.begin()
    read_events(sys.argv[1])
    turns.end()
