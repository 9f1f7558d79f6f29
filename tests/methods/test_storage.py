import json
import shutil
from pathlib import Path

import pytest

import topictorch as tt
from topictorch.storage.files import atomic


@pytest.fixture(scope="module")
def model(themed_texts):
    return tt.LDA(k=3).fit(tt.Corpus.from_texts(themed_texts()))


@pytest.fixture
def saved(model, tmp_path):
    model.save(tmp_path / "model")
    return tmp_path / "model"


def rewrite(saved, **changes):
    file = saved / "model.json"
    file.write_text(json.dumps(json.loads(file.read_text(encoding="utf-8")) | changes), encoding="utf-8")


@pytest.mark.parametrize("name", ["model.json", "weights.safetensors"])
def test_a_truncated_file_is_named(saved, name):
    (saved / name).write_bytes((saved / name).read_bytes()[:-20])
    with pytest.raises(tt.InputError, match=f"{name} is damaged or cut short"):
        tt.load(saved)


def test_a_newer_format_is_named(saved):
    rewrite(saved, format=99)
    with pytest.raises(tt.InputError, match=r"model\.json has format 99.*upgrade"):
        tt.load(saved)


def test_a_file_cannot_name_code_to_run(saved):
    rewrite(saved, method="os.system", checksums=None)
    with pytest.raises(tt.InputError, match="is not one of topictorch's"):
        tt.load(saved)


def test_saving_replaces_only_a_model_and_only_when_asked(model, saved):
    assert sorted(file.name for file in saved.iterdir()) == ["model.json", "weights.safetensors"]
    with pytest.raises(tt.InputError, match="overwrite=True"):
        model.save(saved)
    model.save(saved, overwrite=True)
    (saved / "notes.txt").write_text("mine")
    with pytest.raises(tt.InputError, match="something other than a model"):
        model.save(saved, overwrite=True)
    assert (saved / "notes.txt").read_text() == "mine"


def test_an_interrupted_write_leaves_the_old_file_and_nothing_else(tmp_path):
    target = tmp_path / "scores.csv"
    target.write_text("old")
    with pytest.raises(KeyboardInterrupt), atomic(target) as draft:
        draft.write_text("ne")
        raise KeyboardInterrupt
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("scores.csv", "old")]


def test_what_a_killed_write_left_goes_with_the_next_but_a_write_under_way_stays(tmp_path, killed_write):
    target = tmp_path / "scores.csv"
    killed_write(target)
    with atomic(target) as slow:
        slow.write_text("slow")
        with atomic(target) as quick:
            quick.write_text("quick")
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("scores.csv", "slow")]


def zero_some(file):
    whole = file.read_bytes()
    file.write_bytes(whole[:-40] + bytes(32) + whole[-8:])
    assert file.read_bytes() != whole


def test_weights_or_words_that_are_not_as_they_were_saved_are_refused(saved):
    description = (saved / "model.json").read_text(encoding="utf-8")
    (saved / "model.json").write_text(description.replace("applea", "applez"), encoding="utf-8")
    with pytest.raises(tt.InputError, match=r"model\.json is damaged"):
        tt.load(saved)
    (saved / "model.json").write_text(description, encoding="utf-8")
    zero_some(saved / "weights.safetensors")
    with pytest.raises(tt.InputError, match=r"weights\.safetensors is damaged"):
        tt.load(saved)


def test_a_model_of_the_first_release_is_checked_against_its_runs_manifest(tmp_path):
    run = shutil.copytree(Path(__file__).parents[1] / "tasks/format_1/run", tmp_path / "run")
    assert tt.load(run).k == 3
    zero_some(run / "model/weights.safetensors")
    for path in (run, run / "model"):
        with pytest.raises(tt.InputError, match=r"weights\.safetensors is damaged"):
            tt.load(path)


def test_a_model_can_be_saved_into_the_working_directory(model, saved, monkeypatch):
    monkeypatch.chdir(saved)
    model.save(".", overwrite=True)
    assert tt.load(".").top_words() == model.top_words()


def test_a_model_keeps_the_release_that_fitted_it(tmp_path):
    tt.load(Path(__file__).parent / "format_1/lda").save(tmp_path / "again")
    assert tt.load(tmp_path / "again").summary["topictorch"] == "0.1.0"
