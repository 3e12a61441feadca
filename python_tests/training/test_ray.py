import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet
import pytest

from temporal_fast import AD3

HERE = Path(__file__).parent


def offline_environment(home, scratch):
    """Settings under which Ray contacts nothing but loopback."""
    # Without this file Ray asks the clouds' metadata addresses where it runs, reporting or not.
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    return {
        **os.environ,
        "HOME": str(home),
        "RAY_USAGE_STATS_ENABLED": "0",
        # On Linux too, this takes the loopback address instead of looking for a route outside.
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        "RAY_TMPDIR": scratch,
    }


@pytest.mark.slow
def test_two_workers_give_the_rows_of_one_process_though_one_is_killed(tmp_path):
    pytest.importorskip("ray", reason="needs the `ray` extra")
    articles = [path.read_text("utf-8") for path in HERE.parents[1].glob("examples/articles/*")]
    texts = [articles[n % 3][n : n + 400] for n in range(600)]
    cells = [text.encode() for text in texts]
    cells[7], cells[300], cells[599] = None, b"not UTF-8: \xff", b" "
    table = pa.table({"id": range(600), "text": pa.array(cells, pa.binary())})
    (tmp_path / "input").mkdir()
    for start in (0, 300):
        pyarrow.parquet.write_table(table[start : start + 300], tmp_path / f"input/{start}.parquet")

    with tempfile.TemporaryDirectory() as scratch:  # A socket's path must be short.
        command = [sys.executable, HERE / "ray_job.py", tmp_path]
        subprocess.run(command, env=offline_environment(tmp_path, scratch), check=True, timeout=300)

    found = pyarrow.parquet.read_table(tmp_path / "output").sort_by("id")
    assert found["id"].to_pylist() == list(range(600))
    failed = found.filter(found["error"].is_valid())
    assert failed["id"].to_pylist() == [7, 300, 599] and failed["year"].null_count == 3
    dated = found.filter(found["error"].is_null())
    expected = AD3.from_pretrained().predict([texts[n] for n in dated["id"].to_pylist()])
    dated, expected = dated.drop_columns(["id", "error"]), expected.to_arrow().drop_columns("id")
    assert dated.schema == expected.schema
    for row, alone in zip(dated.to_pylist(), expected.to_pylist(), strict=True):
        # A batch of another size can round a matrix product differently, and so the last digit.
        chances = json.loads(alone.pop("probabilities"))
        assert json.loads(row.pop("probabilities")) == pytest.approx(chances, abs=2e-6)
        assert row == pytest.approx(alone, abs=2e-6)
    loads = (tmp_path / "loads").read_text().split()
    assert (tmp_path / "killed").exists() and len(loads) == len(set(loads)) <= 3
