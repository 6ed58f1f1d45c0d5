import pytest

from tests.helpers import run_python


@pytest.mark.parametrize("arguments", [["--help"], ["train", "--help"], ["inspect", "events.csv"]])
def test_help_and_inspect_load_neither_keras_nor_tensorflow(arguments, tmp_path):
    (tmp_path / "events.csv").write_text("user,item,time\nu,a,1\nu,b,2\n")
    script = f"""
import contextlib, sys, kseqrec.cli
with contextlib.suppress(SystemExit):
    assert kseqrec.cli.main({arguments}) == 0
kseqrec.read_events, kseqrec.datasets.simulate().leave_one_out()
print(sorted({{"keras", "tensorflow"}} & set(sys.modules)))
"""
    assert run_python("-c", script, cwd=tmp_path).endswith("\n[]\n")
