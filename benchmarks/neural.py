"""What the two networks' jobs share: a pass beside plain torch's, and a whole fit."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch

from benchmarks.bench import OURS, Bench, Row
from topictorch.methods.core.data import Documents

PLAIN_BATCHES = 16  # are timed, and scaled to a pass

# Given a started model of ours, for its sizes, and the documents of one batch: a step on that batch.
PlainStep = Callable[[Any, Any], Callable[[], None]]


def rows(bench: Bench, method: Any, plain_step: PlainStep) -> Iterator[Row]:
    for k in bench.k:
        if bench.wants(case := f"K={k}, one pass"):
            yield from _pass_rows(bench, case, method(k=k, seed=bench.seed, patience=10**6), plain_step)
        if not bench.wants(case := f"K={k}, whole fit"):
            continue
        seconds, model = bench.fit(partial(method, k=k, seed=bench.seed))
        quality = {
            "passes": model.summary["passes"],
            "perplexity": model.heldout(bench.tokens.heldout.texts()),
        }
        yield Row(case, OURS, seconds, quality | bench.scorer.judge_words(model.topic_word))


def _pass_rows(bench: Bench, case: str, model: Any, plain_step: PlainStep) -> Iterator[Row]:
    """Our pass includes its shuffling and validation. Plain torch is handed one ready batch over and over."""
    docs = Documents(bench.tokens.train.counts, bench.device)
    with torch.no_grad():
        model.to(bench.device).start(docs, torch.Generator().manual_seed(bench.seed))
        batches = list(model.work.batches)  # a fit cuts them once, for all its passes
        model.step(batches[0])  # loads the kernels
        seconds, _ = bench.time(lambda: model.run_pass(docs, 0))
    yield Row(case, OURS, seconds)

    size = model.summary["batch_size"]
    # The batch nearest the average in tokens, since documents' lengths can be very uneven.
    parts = [docs.host[start : start + size] for start in range(0, len(docs) - size + 1, size)]
    step = plain_step(model, min(parts, key=lambda rows: abs(rows.sum() - docs.n_tokens * size / len(docs))))
    step()
    seconds, _ = bench.time(lambda: [step() for _ in range(PLAIN_BATCHES)])
    n_batches = (len(docs) - model.summary["validation_documents"]) / size
    yield Row(
        case, f"plain torch, from {PLAIN_BATCHES} batches of {size}", seconds / PLAIN_BATCHES * n_batches
    )
