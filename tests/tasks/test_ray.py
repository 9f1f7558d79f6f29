"""Real Ray, on loopback, with GPUs that exist only in its accounts."""

import os
import signal
from contextlib import nullcontext
from importlib.util import find_spec
from pathlib import Path

import pytest

import topictorch as tt
from topictorch.engines import ray_engine, ray_session
from topictorch.storage.finished import FinishedWork

pytestmark = [pytest.mark.skipif(not find_spec("ray"), reason="Ray is not installed")]
STUDY = "task=study", "study.methods=[lsa,nmf,lda]", "study.k=[2,3,5]", "threads=1"
EFFECTS = (
    "task=effects",
    "run=here/lda-k3",
    "effects.formula=outlet",
    "effects.refits=4",
    "effects.vary=[k,text]",
)
EFFECTS += "report=none", "threads=1"


def contents(folder, *names):
    return [Path(folder, name).read_bytes() for name in names]


# One test, since every start of a worker costs seconds.
def test_studies_sweeps_and_effects_on_two_gpus(cli, quick, themed_texts, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "98,99")  # which no machine has, so fits run on the CPU
    home = Path.home()
    rays_files = set(home.glob("*ray*"))
    handler = signal.getsignal(signal.SIGTERM)
    cli(*STUDY, *quick, "device=cpu", "out=here")
    cli("-m", "method=lsa,nmf", "k=3", *quick, "device=cpu", "threads=1", "out=swept-here")
    cli(*EFFECTS, "device=cpu", "out=effects-here")

    def where(shared, _):
        import os

        shared.append(None)  # so its length counts the calls that this copy has served
        return os.getpid(), os.environ["CUDA_VISIBLE_DEVICES"], os.environ["HOME"], len(shared)

    with ray_session.session(None, num_gpus=2, num_cpus=2) as environment:
        import ray

        assert [node["NodeManagerAddress"] for node in ray.nodes()] == ["127.0.0.1"]
        assert set(Path.home().glob("*ray*")) == rays_files
        assert signal.getsignal(signal.SIGTERM) == handler
        engine = ray_engine.OnRay("auto")
        engine.start(None, 1, environment)
        seen = [outcome for _, outcome in engine.map(where, [], range(6))]
        assert len({pid for pid, *_ in seen}) == 2
        assert {(gpu, folder) for _, gpu, folder, _ in seen} == {("98", str(home)), ("99", str(home))}
        assert sum(calls == 1 for *_, calls in seen) == 2  # each worker fetched what is shared once

        def killing_put(records, key, record):
            if victims and key != "begun":
                os.kill(victims.pop(), signal.SIGKILL)
            put(records, key, record)

        put, victims = FinishedWork.put, [seen[0][0]]
        monkeypatch.setattr(FinishedWork, "put", killing_put)
        monkeypatch.setattr(ray_engine, "on_ray", lambda *_: nullcontext(engine))
        said = cli(*STUDY, *quick, "engine=ray", "out=there").out
        assert "2 CPU workers" in said
        assert "Failed" not in said
        assert not victims
        cli(*EFFECTS, "engine=ray", "out=effects-there")
        cli("-m", "method=lsa,nmf", "k=3,900", *quick, "engine=ray", "threads=1", "out=swept-there", status=1)
        assert "k must be from 1 to 30" in Path("swept-there/comparison.csv").read_text()
        for folder, engine_name in (("swept-here", "local"), ("swept-there", "ray")):
            Path(folder, "lsa-k3/labels.csv").write_text("topic,label\n0,Boats\n")
            again = f"engine={engine_name}", "threads=1", f"out={folder}", "overwrite=true"
            assert cli("-m", "method=lsa", "k=3", *quick, *again).err == ""
            assert tt.open_run(f"{folder}/lsa-k3").labels == {0: "Boats"}

        class Own(tt.LSA):  # as in a script, where no worker could import it
            pass

        corpus = tt.Corpus.from_tokens([text.split() for text in themed_texts()])
        for out in ("own", None):
            found = tt.study(corpus, [Own], [3], folds=2, engine="ray", out=out, report={"write": False})
            assert (found.findings.info.failures, type(found.model("own"))) == ([], Own)

    assert not ray.is_initialized()
    files = "scores.csv", "choices.csv", "themes.csv", "lda-k3/documents.csv"
    assert contents("there", *files) == contents("here", *files)
    files = "lsa-k3/topics.csv", "nmf-k3/documents.csv"
    assert contents("swept-there", *files) == contents("swept-here", *files)
    files = "effects.csv", "specifications.csv"
    assert contents("effects-there", *files) == contents("effects-here", *files)


def test_a_gpu_is_never_chosen_by_number(cli, quick):
    assert "its own GPU" in cli(*STUDY, *quick, "engine=ray", "device=cuda:1", status=2).err
