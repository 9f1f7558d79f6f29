"""A user's own class, and their own choice of a built-in one, in a study from Python."""

import pickle
import sys
from importlib import import_module

import pytest

import topictorch as tt
from topictorch import settings
from topictorch.selection import search
from topictorch.selection.options import StudyOptions
from topictorch.selection.plan import make_plan

SOURCE = """
import topictorch as tt

class Smooth(tt.LDA):
    pass
"""


@pytest.fixture
def corpus(themed_texts):
    return tt.Corpus.from_tokens([text.split() for text in themed_texts()])


@pytest.fixture
def own_class(tmp_path, monkeypatch):
    """Writes a module and imports it afresh, as a new process would."""

    def define(source):
        (tmp_path / "my_methods.py").write_text(source)
        sys.modules.pop("my_methods", None)
        return import_module("my_methods").Smooth

    monkeypatch.syspath_prepend(tmp_path)
    yield define
    sys.modules.pop("my_methods", None)


def test_a_class_takes_part_and_its_fits_go_stale_with_its_file(corpus, own_class, tmp_path, monkeypatch):
    fitted, run_trial = [], search.run_trial
    monkeypatch.setattr(search, "run_trial", lambda data, t: fitted.append(t.method) or run_trial(data, t))

    def study(*methods, **further):
        fitted.clear()
        quick = {"folds": 2, "report": {"write": False}, "progress": False}
        return tt.study(corpus, methods, [3], out=tmp_path / "s", **quick, **further)

    study("lsa")
    found = study("lsa", own_class(SOURCE))
    assert fitted == ["smooth"] * 2
    assert list(found.table()) == ["LSA", "Smooth"]
    assert type(found.model("smooth")).__name__ == "Smooth"
    study("lsa", own_class(SOURCE))
    assert not fitted
    edited = own_class(SOURCE + "# edited\n")
    with pytest.raises(tt.InputError, match="overwrite=true"):
        study("lsa", edited)
    study("lsa", edited, overwrite=True)
    assert fitted == ["smooth"] * 2


@pytest.fixture
def conf(tmp_path):
    (tmp_path / "conf/method").mkdir(parents=True)
    (tmp_path / "conf/method/lsa_raw.yaml").write_text("defaults: [lsa]\nweighting: count\n")
    return tmp_path / "conf"


def test_two_choices_may_share_a_class(corpus, conf, tmp_path):
    with settings.config_dir(conf):
        tt.study(corpus, ["lsa", "lsa_raw"], [3], folds=2, out=tmp_path / "s", report={"write": False})
    opened = tt.open_study(tmp_path / "s")
    assert [opened.model(name).options.weighting for name in ("lsa", "lsa_raw")] == ["tfidf", "count"]
    assert list(opened.table()) == ["LSA", "LSA_RAW"]
    assert r"for LSA\_RAW" in opened.latex()


def test_a_trial_needs_no_configuration_folder(corpus, conf):
    top_level = {"seed": 0, "k": 3, "device": "cpu", "kernels": "auto"}
    with settings.config_dir(conf):
        plan = make_plan(corpus, corpus, StudyOptions.of({"methods": "lsa_raw"}), top_level, "cpu", {})
    assert pickle.loads(pickle.dumps(plan.trials[0])).model().options.weighting == "count"
