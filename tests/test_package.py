from tests.helpers import run_python


def test_reading_and_splitting_load_neither_keras_nor_tensorflow():
    script = """
import sys, kseqrec
kseqrec.read_events, kseqrec.datasets.simulate().leave_one_out()
print(sorted({"keras", "tensorflow"} & set(sys.modules)))
"""
    assert run_python("-c", script).strip() == "[]"
