import json

import polars as pl
import torch

from benchmarks import clock, runner
from benchmarks.arguments import parse


def test_the_keywords_job_finds_codes_that_are_plain_to_see(themed_texts, tmp_path, monkeypatch):
    monkeypatch.setattr(clock, "QUICK_SECONDS", 0)
    monkeypatch.setattr("benchmarks.jobs.keywords.TOPICA", {})
    codes = [code for code in ("fruit", "sea", "music") for _ in range(30)]
    table = pl.DataFrame({"text": themed_texts((30, 30, 30)), "category": codes})
    table.write_parquet(tmp_path / "bbc_news.parquet")
    options = ["--corpus", tmp_path, "--threads", torch.get_num_threads(), "--json", tmp_path / "rows.json"]
    runner.run(parse(["keywords", *map(str, options)]))
    rows = json.loads((tmp_path / "rows.json").read_text())["rows"]
    assert [row["quality"]["accuracy"] for row in rows] == [1, 1]
