import json
from pathlib import Path

WHERE = "date >= '2002-01-01' and outlet in ('Herald', 'Times', 'Mail/Express') and not id = '0002'"
IDS = [f"{row:04}" for row in range(300) if row % 6 >= 2 and row != 2]


def test_a_condition_stays_with_its_run_and_not_with_its_model(cli, themes_csv, read_table):
    def ids(folder):
        return [row["id"] for row in read_table(f"{folder}/documents.csv")]

    said = cli(f"data.path={themes_csv}", "data.max_df=1", "k=3", f"data.where={WHERE}", "out=run")
    assert "Kept the 199 of 300 rows" in said.out and ids("run") == IDS
    assert json.loads(Path("run/run.json").read_text(encoding="utf-8"))["data"]["where"] == WHERE
    cli("task=report", "run=run")
    assert "Only the rows that met the condition" in Path("run/report.html").read_text(encoding="utf-8")
    cli("--config-path", "run", "report=none", "out=again")
    assert ids("again") == IDS
    cli("task=effects", "run=run", "effects.formula=outlet", "effects.refits=0", "report=none", "out=effects")
    assert read_table("effects/effects.csv")[0]["n"] == "199"
    cli("task=validate", "run=run", "validate.refits=2", "report=none", "out=checked")

    applying = "task=apply", "run=run", f"data.path={themes_csv}", "report=none"
    cli(*applying, "out=all")
    cli(*applying, "data.where=date < 2001", "out=some")
    assert len(ids("all")) == 300 and ids("some") == ids("all")[::6]


def test_a_sweep_compares_subsets(cli, quick, read_table):
    cli("-m", *quick, "k=3", "data.where=date < 2001,outlet in ('Times', 'a/b')", "out=sweep")
    assert sorted(len(read_table(file)) for file in Path("sweep").glob("*/documents.csv")) == [50, 150]


def test_an_analysis_of_some_rows_says_which(cli, quick):
    cli(*quick, "k=3", "out=run")
    tasks = {"effects": ("effects.formula=outlet", "effects.refits=0"), "validate": ("validate.refits=2",)}
    for task, options in tasks.items():
        cli(f"task={task}", "run=run", *options, "data.where=date >= 2002", f"out={task}")
        cli(f"task={task}", "run=run", *options, f"out=all_{task}")
        for name in ("methods.txt", "report.html"):
            assert "Only the rows that met the condition" in Path(task, name).read_text(encoding="utf-8")
            assert "Only the rows" not in Path(f"all_{task}", name).read_text(encoding="utf-8")
