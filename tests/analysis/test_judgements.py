"""Every answer here is simulated."""

import json
import math
import re

import pytest

from topictorch.analysis.coding_files import read_answers, read_key, write_key, write_simulated_answers
from topictorch.analysis.intrusion import CodingTasks, Task
from topictorch.analysis.judgements import Judgements, judge
from topictorch.errors import InputError
from topictorch.report.validation.coding_text import description, findings, load


def options(stem, n):
    return tuple((f"{stem}{letter}",) for letter in "abcdef"[:n])


WORDS = [
    Task(run, topic, options(f"{run}{topic}", 6), topic % 6) for run in ("x", "y") for topic in range(12)
]
DOCUMENT = Task("x", 2, options("d", 4), 1, "007", "Łódź votes.", (0.5, 0.0, 0.2, 0.1))
TASKS = CodingTasks.of(["x", "y"], [*WORDS, DOCUMENT], ["A note."], "pl")


@pytest.fixture
def save(tmp_path):
    """Writes the answers of a coder who is `miss(task)` options away from the intruder, or skips at None."""

    def write(coder, miss=lambda task: 0, name=None, tasks=TASKS, **changes):
        given = {
            n: (t.intruder + miss(t)) % len(t.options) for n, t in tasks.asked.items() if miss(t) is not None
        }
        stored = {"kind": "topictorch answers", "format": 1, "page": tasks.page, "coder": coder}
        file = tmp_path / (name or f"{coder}.json")
        text = json.dumps(stored | {"simulated": True, "answers": given} | changes, ensure_ascii=False)
        file.write_text(text, encoding="utf-8")
        return file

    return write


def test_the_tables_hold_what_was_counted_by_hand(save):
    files = [
        save("a", lambda task: int(task.run == "y" and task.topic >= 3)),
        save("b", lambda task: None if task.topic == 0 else int(task.run == "y" or task.kind == "document")),
    ]
    judged = judge(TASKS, read_answers(files, TASKS))
    assert judged.runs["run", "task", "tasks", "answers", "precision"].rows() == [
        ("x", "word", 12, 23, 1),
        ("y", "word", 12, 23, 3 / 23),
        ("x", "document", 1, 2, 0.5),
    ]
    assert judged.runs["p"][0] == pytest.approx(6**-12)
    assert judged.runs["log_odds"].to_list() == [None, None, pytest.approx(math.log(0.001 / 0.2) / 2)]
    assert judged.topics.filter(run="y")["precision"].to_list() == [1, 0.5, 0.5] + [0] * 9
    assert judged.topics["words", "intruder"].row(1) == ("x1a, x1c, x1d, x1e, x1f", "x1b")
    assert judged.comparisons["run", "other", "difference"].rows() == [("x", "y", pytest.approx(20 / 23))]
    assert judged.agreement["task", "tasks", "same_choice"].rows() == [
        ("word", 22, 20 / 22),
        ("document", 1, 0),
    ]
    assert judged.coders["answered", "skipped", "word_precision"].rows() == [(25, 0, 15 / 24), (23, 2, 0.5)]
    assert judged.answers.filter(task="document")["document", "chosen"].rows() == [
        ("007", "db"),
        ("007", "dc"),
    ]
    assert Judgements(**judged.tables).simulated

    said = findings(judged)
    assert said[0].startswith("These answers are simulated")
    assert any("x leads y by 87 points" in sentence for sentence in said)
    assert any("not clearly better than the 17%" in sentence and " of y" in sentence for sentence in said)
    assert "2 are missing" in said[-1]
    paragraph = description(judged, "y")
    assert (
        "2 simulated coders" in paragraph and "13% of 23 answers" in paragraph and "document" not in paragraph
    )


def test_a_trailing_run_is_named_second_with_its_interval_turned(save):
    judged = judge(TASKS, read_answers([save("a", lambda task: int(task.run == "x"))], TASKS))
    assert any("y leads x by 100 points (95% CI 66 to 100" in sentence for sentence in findings(judged))
    assert judged.agreement.is_empty() and "alpha" not in description(judged, "x")


def test_a_task_that_runs_share_is_asked_once_and_counts_for_each(save):
    tasks = CodingTasks.of(
        "xy", [Task(run, topic, options("a", 6), 2) for run, topic in (("x", 4), ("y", 7))]
    )
    assert load(tasks) == "1 word task, about 1 minute for each coder"
    judged = judge(tasks, read_answers([save(coder, tasks=tasks) for coder in "ab"], tasks))
    assert judged.topics["run", "topic", "answers"].rows() == [("x", 4, 2), ("y", 7, 2)]
    assert judged.agreement["tasks"].to_list() == [1]


def test_simulated_answers_say_so_in_the_file(tmp_path):
    files = [write_simulated_answers(TASKS, tmp_path / f"{a}.json", accuracy=a) for a in (0, 1)]
    assert json.loads(files[0].read_text())["simulated"] is True
    coders = judge(TASKS, read_answers([tmp_path], TASKS)).coders
    assert coders["coder", "word_precision"].rows() == [("simulated 0", 0), ("simulated 1", 1)]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_is_read_as_it_may_have_been_saved_again(save, encoding):
    file = save("simulated Zoë", name="answers (1).json")
    (clean,) = read_answers([file], TASKS)
    text = json.dumps(json.loads(file.read_text(encoding="utf-8")), indent=2, ensure_ascii=False)
    file.write_text(text, encoding=encoding, newline="\r\n")
    assert read_answers([file], TASKS) == [clean]
    assert clean.coder == "simulated Zoë" and len(clean.chosen) == 25


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"page": "0123456789ab"}, "answers another coding page"),
        ({"format": 2}, "upgrade topictorch"),
        ({"kind": None}, "is not a coder's answers"),
        ({"answers": {}}, "No task is answered"),
        *(
            ({"answers": wrong}, "is damaged")
            for wrong in ({"0": 6}, {"0": -1}, {"25": 0}, {"0": True}, {"a": 0}, [1])
        ),
    ],
)
def test_a_wrong_file_is_refused(save, changes, message):
    with pytest.raises(InputError, match=message):
        read_answers([save("a", **changes)], TASKS)


def test_other_files_and_repeats_are_refused(save, tmp_path):
    file, again = (
        save("Simulated A"),
        save(" simulated  a", lambda t: None if t.topic else 0, "answers (1).json"),
    )
    (tmp_path / "cut.json").write_bytes(file.read_bytes()[:-20])
    (tmp_path / "coding.html").write_text("<!doctype html>")
    (tmp_path / "image.json").write_bytes(b"\x89PNG\r\n\x1a\n" + bytes(range(256)))
    (tmp_path / "empty").mkdir()
    write_key(TASKS, tmp_path / "key.json")
    for names, message in {
        (file, tmp_path / "empty" / ".." / file.name): "twice; name each file once",
        (file, again): "(25 answers) and " + f"{again} (2 answers) are both by",
        ("cut.json",): "cut.json is damaged or cut short",
        ("coding.html",): "is not a coder's answers",
        ("image.json",): "is not a coder's answers",
        ("key.json",): "is not a coder's answers",
        ("absent.json",): "There is no file",
        ("empty",): "has no .json file",
    }.items():
        with pytest.raises(InputError, match=re.escape(message)):
            read_answers([tmp_path / name for name in names], TASKS)


def test_a_key_comes_back_whole_and_a_changed_one_is_refused(tmp_path):
    write_key(TASKS, file := tmp_path / "key.json")
    assert read_key(file) == TASKS
    text = file.read_text(encoding="utf-8")
    for damaged in (text[:-40], text.replace('"intruder": 1', '"intruder": 2', 1)):
        file.write_text(damaged, encoding="utf-8")
        with pytest.raises(InputError, match="is damaged"):
            read_key(file)
