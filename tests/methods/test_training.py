"""A fit among the rest of a user's program: signals, torch's global settings, and Trainer options."""

import signal

import pytest
import torch

import topictorch as tt


@pytest.fixture(scope="module")
def corpus(themed_texts):
    return tt.Corpus.from_texts(themed_texts((20, 20, 20)))


def raising(error):
    def fail(*arguments):
        raise error

    return fail


@pytest.mark.parametrize("trainer_options", [{}, {"max_epochs": 99}])
@pytest.mark.parametrize("stage", ["start", "run_pass", "finish"])
def test_ctrl_c_leaves_an_unfitted_model_and_works_again(stage, trainer_options, corpus, monkeypatch):
    model = tt.LDA(k=3).fit(corpus)
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(tt.LDA, stage, raising(KeyboardInterrupt))
            model.fit(corpus, **trainer_options)
        assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    finally:
        signal.signal(signal.SIGINT, handler)
    assert model.work is None
    with pytest.raises(tt.InputError, match="not been fitted"):
        model.top_words()
    assert model.fit(corpus).summary["converged"]


def test_a_killed_fit_does_not_exit_as_a_success(corpus, monkeypatch):
    run_pass = tt.LDA.run_pass

    def killed(*arguments):
        signal.getsignal(signal.SIGTERM)(signal.SIGTERM, None)
        return run_pass(*arguments)

    monkeypatch.setattr(tt.LDA, "run_pass", killed)
    with pytest.raises(SystemExit) as stop:
        tt.LDA(k=3).fit(corpus, max_epochs=9)
    assert stop.value.code == 143


@pytest.mark.parametrize(
    "error",
    [
        MemoryError(),
        torch.OutOfMemoryError(),
        RuntimeError("CUDA error: out of memory"),
        RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`"),
    ],
)
def test_running_out_of_memory_says_what_to_lower_and_frees_the_work(error, corpus, monkeypatch):
    monkeypatch.setattr(tt.LDA, "run_pass", raising(error))
    model = tt.LDA(k=3)
    with pytest.raises(tt.FitError, match="Lower k"):
        model.fit(corpus)
    assert model.work is None


def test_torchs_default_dtype_changes_nothing(corpus):
    expected = tt.LDA(k=3).fit(corpus).transform(corpus)
    torch.set_default_dtype(torch.float64)
    try:
        assert torch.equal(tt.LDA(k=3).fit(corpus).transform(corpus), expected)
        assert torch.get_default_dtype() == torch.float64
    finally:
        torch.set_default_dtype(torch.float32)


def test_other_precisions_are_refused(corpus):
    with pytest.raises(tt.InputError, match="leave precision out"):
        tt.LSA(k=2).fit(corpus, precision="bf16-mixed")
    model = tt.LSA(k=2).fit(corpus)
    for convert in (model.double, model.half):
        with pytest.raises(tt.InputError, match="float32"):
            convert()
    assert model.topic_word.dtype == torch.float32


@pytest.mark.parametrize(
    ("model", "claim"),
    [(tt.LDA(k=3), "until it held every document"), (tt.HDP(), "refined on every document")],
)
def test_a_description_owns_up_to_a_fit_cut_short(model, claim, corpus):
    assert claim in model.fit(corpus).describe()
    assert "stopped" not in model.describe()
    with pytest.warns(tt.TopictorchWarning, match="still improving"):
        model.fit(corpus, max_epochs=2)
    assert claim not in model.describe()
    assert "was stopped" in model.describe()
