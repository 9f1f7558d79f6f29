"""Cards and kernels that do not work, and memory that runs out."""

import warnings
from contextlib import nullcontext

import pytest
import torch

import topictorch as tt
from topictorch import kernels, memory
from topictorch.cli.app import main
from topictorch.kernels import backend, examples, self_test
from topictorch.kernels.tree import reference
from topictorch.methods.core.memory import Size
from topictorch.methods.registry import method_named
from topictorch.settings import choices_in

FAULT_OF = self_test.fault_of  # which a stand-in that counts as tested replaces
USERS = {"spmm": tt.NVDM, "fold_in": tt.LDA, "nnls": tt.NMF, "tree": tt.DocNADE, "adam": tt.DocNADE}


@pytest.fixture
def corpus(themed_texts):
    return tt.Corpus.from_texts(themed_texts((30, 30, 30)))


@pytest.fixture(autouse=True)
def new_machine(tmp_path, monkeypatch):
    monkeypatch.setenv("TOPICTORCH_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(self_test, "driver_version", lambda: "580.1")


@pytest.fixture
def untested(gpu, monkeypatch):
    """Gives a function that replaces a Triton kernel, on a card that has yet to test any."""
    monkeypatch.setattr(backend, "_faults", {})
    monkeypatch.setattr(self_test, "fault_of", FAULT_OF)
    launch_of = backend._launch_of

    def replace(kernel, wrap):
        broken = wrap(launch_of(kernel, "triton"))
        monkeypatch.setattr(
            backend, "_launch_of", lambda *pair: broken if pair == (kernel, "triton") else launch_of(*pair)
        )

    yield replace
    monkeypatch.undo()


def uncompilable(launch):
    def fail(*arguments):
        raise RuntimeError("PTX assembly aborted\nand pages more")

    return fail


def idle(launch):
    return lambda *arguments: torch.zeros(1) if len(arguments) == 1 else None


def off_by(share):
    def wrap(launch):
        def wrong(sparse, dense, product):
            launch(sparse, dense, product)
            product[-1, -1] *= 1 + share

        return wrong

    return wrap


def about_triton(caught):
    return [str(each.message) for each in caught if "Triton" in str(each.message)]


def product(width, device="cuda"):
    device = kernels.resolve_device(device)
    return kernels.spmm(examples.sparse(device), *examples.dense(device, (examples.COLUMNS, width))).cpu()


@pytest.mark.cuda
@pytest.mark.parametrize("kernel", USERS)
@pytest.mark.parametrize("width", [16, 64, 208, 1008])
def test_sound_kernels_pass(kernel, width, gpu, untested):
    assert backend.passes_self_test(kernel, gpu, width)


@pytest.mark.cuda
@pytest.mark.parametrize("kernel", USERS)
@pytest.mark.parametrize(
    ("fault", "words"), [(uncompilable, "(PTX assembly aborted)"), (idle, "wrong results")]
)
def test_a_faulty_kernel_gives_way_to_torch_with_one_warning(kernel, fault, words, untested, corpus):
    untested(kernel, fault)
    options = {"k": 3, "passes": 6}
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        on_card, on_cpu = (USERS[kernel](**options).fit(corpus, device) for device in ("cuda", "cpu"))
        assert on_card.heldout(corpus) == pytest.approx(on_cpu.heldout(corpus), rel=0.05)
    (warning,) = about_triton(caught)
    assert kernel in warning and words in warning


@pytest.mark.parametrize("share", [0.02, torch.nan])
def test_one_wrong_cell_is_enough(share, untested):
    untested("spmm", off_by(share))
    with pytest.warns(tt.TopictorchWarning, match="wrong results"):
        torch.testing.assert_close(product(5), product(5, "cpu"))


def test_a_kernel_that_fails_only_when_wide_is_caught_there(untested):
    def narrow_only(launch):
        return lambda *arguments: (launch if arguments[1].shape[1] < 100 else uncompilable(launch))(
            *arguments
        )

    untested("spmm", narrow_only)
    product(5)
    with pytest.warns(tt.TopictorchWarning, match="spmm kernel failed"):
        torch.testing.assert_close(product(200), product(200, "cpu"))


def test_a_faulty_kernel_that_was_asked_for_is_an_error(untested):
    untested("spmm", uncompilable)
    with kernels.use("triton"), pytest.raises(tt.InputError, match="use kernels=auto"):
        product(5)


def launches_of_a_new_process(plug_in, **traits):
    with plug_in(**traits) as card:
        product(5)
    return sum(count for (name, _), count in card.launches.items() if ".gpu." in name)


def test_a_pass_is_remembered_for_that_card_driver_and_code(plug_in, monkeypatch):
    assert [launches_of_a_new_process(plug_in) for _ in range(2)] == [2, 1]
    assert launches_of_a_new_process(plug_in, name="Another card") == 2
    monkeypatch.setattr(self_test, "driver_version", lambda: "590.1")
    assert launches_of_a_new_process(plug_in) == 2
    monkeypatch.setattr(self_test, "source_digest", lambda *_: "edited")
    assert [launches_of_a_new_process(plug_in) for _ in range(2)] == [2, 1]


def test_without_a_cache_each_process_tests_again(plug_in, tmp_path):
    (tmp_path / "cache").write_text("a file in the folder's place")
    assert [launches_of_a_new_process(plug_in) for _ in range(2)] == [2, 2]


def test_a_kernel_that_crashed_the_card_is_not_tried_again(untested, monkeypatch):
    untested("spmm", uncompilable)
    with monkeypatch.context() as patch:
        patch.setattr(self_test, "is_broken", lambda: True)
        with pytest.raises(tt.FitError, match="run again"):
            product(5)
    with pytest.warns(tt.TopictorchWarning, match="crashed this GPU in an earlier run"):
        torch.testing.assert_close(product(5), product(5, "cpu"))


def test_a_card_too_old_for_torch_gives_way_to_the_cpu(plug_in, corpus):
    with plug_in(capability=(6, 1), name="GeForce GTX 1080"):
        with pytest.warns(
            tt.TopictorchWarning, match="CPU is used.*no code for the GeForce GTX 1080"
        ) as caught:
            model = tt.LSA(k=2).fit(corpus)
            tt.coherence(model.top_words(), corpus)
        assert (model.device.type, len(caught)) == ("cpu", 1)
        for name in ("cuda", "cuda:0"):
            with pytest.raises(tt.InputError, match=r"cannot be used.*capability 6\.1\); try device=cpu\.$"):
                tt.LSA(k=2).fit(corpus, name)


def test_a_card_that_others_have_filled_is_tried_again_when_asked_for(plug_in):
    with plug_in() as card:
        card.fail_at(allocation=1)
        with pytest.warns(tt.TopictorchWarning, match="other programs hold"):
            assert kernels.resolve_device().type == "cpu"
        assert kernels.resolve_device("cuda").type == "cuda"


@pytest.mark.parametrize("name", choices_in("method"))
@pytest.mark.filterwarnings("ignore::topictorch.errors.TopictorchWarning")
def test_running_out_of_memory_is_explained_in_every_call(name, card, corpus, tmp_path):
    model = method_named(name)(passes=3, **{"truncation" if name == "hdp" else "k": 3})
    model.fit(corpus).save(tmp_path / "model")
    calls = [lambda: tt.load(tmp_path / "model"), lambda: tt.coherence([["applea", "boata"]], corpus)]
    calls += [model.top_words, lambda: tt.save_run(model, corpus, tmp_path / "run")]
    uses = "transform", "heldout", "heldout_entries", "perplexity", "fit"
    calls += [lambda use=use: getattr(model, use)(corpus) for use in uses if hasattr(model, use)]
    for call in calls:
        card.fail_at(allocation=1)
        with pytest.raises(tt.FitError, match=r"^The GPU ran out of memory\. .*device=cpu\.$"):
            call()


@pytest.mark.parametrize("share", [0.01, 0.5, 0.9, 0.99, 1])
def test_running_out_of_memory_is_one_line_at_any_stage_of_a_command(share, card, corpus, tmp_path, capsys):
    texts = tmp_path / "texts.txt"
    texts.write_text("\n".join(corpus.texts))
    command = [f"data.path={texts}", "data.max_df=1", "method=lsa", "k=2", "holdout=0.2", "report=none"]
    assert main([*command, f"out={tmp_path}/whole"]) == 0
    card.fail_at(launch=int(share * card.launches.total()))
    capsys.readouterr()
    assert main([*command, f"out={tmp_path}/run"]) == 1
    assert capsys.readouterr().err.strip().splitlines()[-1].startswith("Error: The GPU ran out of memory.")
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("name", choices_in("method"))
def test_the_estimate_counts_the_cards_indices_and_transpose(name, card, monkeypatch):
    size = Size(10_000, 50_000, 10**8, 2)
    monkeypatch.setattr(memory, "available", lambda: 1e12)
    monkeypatch.setattr(kernels, "free_memory", lambda device: 20 * size.entries)
    with pytest.raises(tt.InputError, match="of GPU memory"):
        method_named(name)().check_size(size, kernels.resolve_device())


def test_the_command_line_says_once_that_triton_is_compiling(monkeypatch, capsys):
    def compiling(job):
        backend._log_compiling(cache_hit=True)
        assert "Compiling" not in capsys.readouterr().out
        for _ in range(2):
            backend._log_compiling(cache_hit=False)

    monkeypatch.setattr("topictorch.tasks.fit.run", compiling)
    assert main([]) == 0
    assert capsys.readouterr().out.count("Compiling kernels for this GPU") == 1


def test_a_card_that_fails_during_a_command_is_one_line(card, tmp_path, monkeypatch, capsys):
    command = ["method=lsa", f"out={tmp_path}/run"]
    fault = torch.AcceleratorError("CUDA error: an illegal memory access was encountered\nand pages more")
    card.fail_at(launch=50, error=fault)
    with pytest.raises(torch.AcceleratorError):  # the card still answers, so the fault is ours
        main(command)
    monkeypatch.setattr(kernels, "is_broken", lambda: True)
    card.fail_at(launch=50, error=fault)
    assert main(command) == 1
    assert "The GPU failed (CUDA error: an illegal memory access was encountered);" in capsys.readouterr().err


def test_the_self_test_runs_in_inference_mode(tmp_path, monkeypatch):
    monkeypatch.setattr(self_test, "_folder", lambda card: tmp_path)
    monkeypatch.setattr(torch.cuda, "device", lambda card: nullcontext())
    monkeypatch.setattr(torch.cuda, "synchronize", lambda card: None)
    with torch.inference_mode():
        launches = reference.launch, reference.launch
        assert self_test.fault_of("tree", reference.example, *launches, 16, torch.device("cpu")) is None
