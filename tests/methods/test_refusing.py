"""Refusing a fit for which there is no memory."""

import re

import psutil
import pytest
import torch

import topictorch as tt
from topictorch import kernels, memory
from topictorch.methods.core.memory import Size, check_scores


@pytest.fixture(scope="module")
def corpus(themed_texts):
    return tt.Corpus.from_texts(themed_texts())


def test_the_k_that_is_advised_is_the_largest_that_fits(corpus, monkeypatch):
    monkeypatch.setenv("TOPICTORCH_MEMORY_GB", "0.0005")
    with pytest.raises(tt.InputError, match="set k to") as refusal:
        tt.LDA(k=300).fit(corpus)
    most = int(re.search(r"set k to (\d+)", str(refusal.value))[1])
    tt.LDA(k=most).check_memory(corpus)
    with pytest.raises(tt.InputError, match="needs about"):
        tt.LDA(k=most + 1).check_memory(corpus)


def test_a_refused_refit_leaves_the_model_as_it_was(corpus, monkeypatch):
    model = tt.LDA(k=3).fit(corpus)
    words = model.top_words()
    monkeypatch.setenv("TOPICTORCH_MEMORY_GB", "0.00001")
    with pytest.raises(tt.InputError, match=r"is free; lower data.*raise TOPICTORCH_MEMORY_GB"):
        model.fit(corpus)
    assert model.top_words() == words


def test_scores_without_room_are_refused(corpus, monkeypatch):
    model = tt.LDA(k=3).fit(corpus)
    monkeypatch.setattr("topictorch.methods.core.model._SCORED_AT_A_TIME", 100)
    monkeypatch.setenv("TOPICTORCH_MEMORY_GB", "0.000001")
    with pytest.raises(tt.InputError, match=r"scores of 300 documents.*in several parts"):
        model.transform(corpus)


def test_scores_on_a_gpu_need_no_room_on_the_host(monkeypatch):
    size, gpu = Size(10**7, 50_000, 10**9, 100), torch.device("cuda", 0)
    monkeypatch.setattr(memory, "available", lambda: 1e9)
    monkeypatch.setattr(kernels, "free_memory", lambda device: 8e9)
    check_scores(size, gpu)
    monkeypatch.setattr(kernels, "free_memory", lambda device: 2e9)
    with pytest.raises(tt.InputError, match="of GPU memory"):
        check_scores(size, gpu)


def test_sizes_are_in_plain_figures():
    sizes = [0, 2.5e6, 999e6, 999.9e6, 1234.5e9]
    assert list(map(memory.in_words, sizes)) == ["0 MB", "2.5 MB", "999 MB", "1.0 GB", "1,234.5 GB"]


def test_a_fit_larger_than_any_machine_is_refused_by_default():
    with pytest.raises(tt.InputError, match=r"needs about [\d,.]+ GB of memory"):
        tt.LDA(k=10**6).check_size(Size(10**8, 10**6, 10**10, 10**6), torch.device("cpu"))


def test_on_a_gpu_only_the_dense_part_of_a_streamed_corpus_must_fit(monkeypatch):
    size, gpu = Size(10**6, 50_000, 10**9, 100), torch.device("cuda", 0)  # 16 GB sparse, 1 GB dense
    monkeypatch.setattr(memory, "available", lambda: 20e9)
    monkeypatch.setattr(kernels, "free_memory", lambda device: 4e9)
    monkeypatch.setattr(kernels, "block_entries", lambda device, entries: 10**7)
    tt.LDA(k=100).check_size(size, gpu)
    monkeypatch.setattr(kernels, "block_entries", lambda device, entries: None)
    with pytest.raises(tt.InputError, match=r"GPU memory.*device=cpu"):
        tt.LDA(k=100).check_size(size, gpu)


@pytest.mark.skipif(not psutil.LINUX, reason="control groups are Linux's")
@pytest.mark.parametrize(
    ("membership", "folder", "name", "unlimited"),
    [
        ("0::/job/step", "", "memory.max", "max"),
        ("4:memory:/job/step", "memory", "memory.limit_in_bytes", 2**63),
    ],
)
def test_a_schedulers_limit_counts(membership, folder, name, unlimited, tmp_path, monkeypatch):
    job, own = tmp_path / folder / "job", psutil.Process().memory_info()
    (job / "step").mkdir(parents=True)
    (job / "step" / name).write_text(f"{unlimited}\n")
    (job / name).write_text(f"{own.rss - own.shared + 10**8}\n")
    (tmp_path / "cgroup").write_text(f"1:cpu:/\n{membership}\n")
    monkeypatch.setattr(memory, "_MEMBERSHIP", tmp_path / "cgroup")
    monkeypatch.setattr(memory, "_CGROUPS", tmp_path)
    assert memory.available() == pytest.approx(1e8, rel=0.2)


@pytest.mark.parametrize("text", ["16GB", "0", "nan"])
def test_a_stated_size_must_be_a_number(text, monkeypatch):
    monkeypatch.setenv("TOPICTORCH_MEMORY_GB", text)
    with pytest.raises(tt.InputError, match="TOPICTORCH_MEMORY_GB must be a number"):
        memory.available()
