"""Latent Dirichlet allocation (Blei, Ng and Jordan 2003) by variational inference."""

import math
from dataclasses import dataclass
from typing import Any

import torch

from topictorch.methods import schedules
from topictorch.methods.calibration import calibrate_alpha, describe_calibration
from topictorch.methods.core.data import Documents
from topictorch.methods.core.memory import Need, Size
from topictorch.methods.core.model import Pass
from topictorch.methods.core.state import Resumable
from topictorch.methods.mixture import COLLAPSED_REFERENCE, MixtureModel, require_prior
from topictorch.methods.posterior import RULES, Posterior
from topictorch.methods.topic_start import EARLY_PASSES, general_alpha, nmf_shares, noise_shares
from topictorch.settings import require, require_choice

_PLATEAU = 0.01  # the least that the log-likelihood per token must rise from a random start


@dataclass(frozen=True)
class LDAOptions:
    alpha: Any
    eta: float
    update: str
    mode: str
    start: str
    passes: int
    tolerance: float
    momentum: float
    rounds: int | None
    batch_size: int | None
    tau: float
    kappa: float

    def __post_init__(self) -> None:
        if self.alpha not in ("auto", "learned"):
            require_prior("alpha", self.alpha, also="auto, learned or ")
        require_prior("eta", self.eta)
        require_choice("update", self.update, tuple(RULES))
        require_choice("mode", self.mode, ("growing", "online", "batch"))
        require_choice("start", self.start, ("nmf", "random"))
        require(self.passes >= 1, "passes", self.passes, "at least 1")
        require(self.tolerance >= 0, "tolerance", self.tolerance, "at least 0")
        require(0 <= self.momentum <= 0.95, "momentum", self.momentum, "from 0 to 0.95")
        for name in ("rounds", "batch_size"):
            value = getattr(self, name)
            require(value is None or value >= 1, name, value, "at least 1")
        require(self.tau >= 1, "tau", self.tau, "at least 1")
        require(0 <= self.kappa <= 1, "kappa", self.kappa, "from 0 to 1")


@dataclass
class _Work(Resumable):
    changing = ("posterior", "schedule", "settled")

    posterior: Posterior
    schedule: schedules.GrowingBatch | schedules.Online
    held_passes: int  # before alpha is first learned
    settled: bool = False


class LDA(MixtureModel[LDAOptions]):
    """`tt.LDA(k=50, seed=0, **options)`; conf/method/lda.yaml explains the options."""

    name = "lda"
    Options = LDAOptions
    references = (
        "Blei, D. M., Ng, A. Y., & Jordan, M. I. (2003). Latent Dirichlet allocation. "
        "Journal of Machine Learning Research, 3, 993-1022.",
        "Hoffman, M. D., Blei, D. M., & Bach, F. (2010). Online learning for latent Dirichlet allocation. "
        "Advances in Neural Information Processing Systems, 23.",
        COLLAPSED_REFERENCE,
    )
    work: _Work

    @property
    def update_rule(self) -> str:
        return self.options.update

    @property
    def max_passes(self) -> int:
        return self.options.passes

    def memory_needed(self, size: Size) -> Need:
        whole = super().memory_needed(size)
        # Online, a batch is let go after its update.
        return Need(0, whole.dense - 2 * size.by_document) if self.options.mode == "online" else whole

    def start(self, docs: Documents, random: torch.Generator) -> None:
        options, k = self.options, self.k
        learned = isinstance(options.alpha, str)
        general = learned and options.start == "nmf" and k > 1
        alpha = torch.full((k,), 1 / k if learned else float(options.alpha), device=docs.device)
        alpha[0] += general * general_alpha(docs, k, early=True)
        frequency = docs.word_counts[:, None].float()
        if options.start == "nmf":
            counts = nmf_shares(docs, k, random, general).mul_(frequency)
        elif options.update == "textbook":
            # Nearly flat, as published: this update would keep whatever a rougher start happened to say.
            counts = (0.8 + 0.4 * torch.rand(docs.n_words, k, generator=random)).to(docs.device)
        else:
            counts = noise_shares(docs, k, random).mul_(frequency)
        posterior = Posterior(counts, alpha, options.eta, options.update)

        schedule: schedules.GrowingBatch | schedules.Online
        if options.mode == "online":
            size = options.batch_size or min(4096, max(256, len(docs) // 16))
            schedule = schedules.Online(docs, size, random, options.tau, options.kappa, options.rounds or 20)
            held_passes = math.ceil(EARLY_PASSES / schedule.n_batches)
        else:
            sizes = schedules.sample_sizes(docs, k) if options.mode == "growing" else [len(docs)]
            rounds = options.rounds or (20 if options.update == "textbook" else 1)
            schedule = schedules.GrowingBatch(docs, sizes, random, options.momentum, rounds)
            held_passes = EARLY_PASSES
        self.work = _Work(posterior, schedule, min(held_passes, options.passes // 2) if learned else 0)

    def run_pass(self, docs: Documents, number: int) -> Pass:
        work, options = self.work, self.options
        converged = work.settled  # one more pass after that, without momentum
        log_likelihood = work.schedule.run_pass(
            work.posterior, last=converged or number + 1 >= options.passes
        )
        if isinstance(options.alpha, str) and number + 1 >= work.held_passes:
            work.posterior.learn_alpha(work.schedule.sample, total=1.0 if options.alpha == "auto" else None)
            if options.alpha == "auto":
                work.posterior.alpha[0].clamp_(min=general_alpha(docs, self.k))
        since_hold = work.schedule.log_likelihoods[-max(1, number - work.held_passes) :]
        work.settled = work.schedule.is_whole and schedules.has_settled(since_hold, options.tolerance)
        if options.start == "random" and self.k > 1 and work.settled:
            # Random topics are all alike, and part so slowly at first that the fit can look finished.
            work.settled = log_likelihood + math.log(self.history[0]["training perplexity"]) > _PLATEAU
        return Pass({"training perplexity": math.exp(-log_likelihood)}, converged)

    def finish(self, docs: Documents) -> None:
        posterior = self.work.posterior
        if self.options.alpha == "auto":
            calibrate_alpha(posterior, self.work.schedule.sample, len(docs), self.seed)
        self.keep(posterior)
        self.summary["alpha_sum"] = float(self.alpha.sum())

    def describe(self) -> str:
        self.require_fitted()
        options, passes, converged = self.options, self.summary["passes"], self.summary["converged"]
        inference = {
            "leave_out": "a form of zero-order collapsed variational inference (Asuncion et al., 2009) in "
            "which a token's own share is recomputed and left out of its document's counts, but not of the "
            "topics' counts",
            "textbook": "mean-field variational inference",
        }[options.update]
        pace = f"with momentum of up to {options.momentum:g}" if options.momentum else "without momentum"
        # The last pass sees every document, unless the Trainer ended the fit before it.
        growth = " until it held every document" if converged or passes == options.passes else " in stages"
        schedule = {
            "growing": "Unlike online LDA (Hoffman et al., 2010), the topics were updated once a pass, "
            f"{pace}, on a random sample that, for a large corpus, grew{growth}.",
            "batch": f"The topics were updated once a pass (the batch form of Hoffman et al., 2010), {pace}.",
            "online": "The topics were updated online (Hoffman et al., 2010), with step size "
            f"({options.tau:g} + t)^-{options.kappa:g}.",
        }[options.mode]
        prior = {
            "auto": "an asymmetric document-topic prior was learned, its sum held at 1 but for a larger "
            "share for one topic of general words",
            "learned": f"an asymmetric document-topic prior was learned, of sum {self.alpha.sum():.3g}",
        }.get(options.alpha, f"the document-topic prior was fixed at {options.alpha} for each topic")
        start = "a non-negative factorisation" if options.start == "nmf" else "random topics"
        scoring = f" {describe_calibration(self.alpha)}" if options.alpha == "auto" else ""
        ending = "converged in" if converged else "was stopped, before it had converged, after"
        return (
            f"We fitted latent Dirichlet allocation (Blei et al., 2003) with {self.k} topics by {inference}. "
            f"{schedule} The topic-word prior was {options.eta:g}, and {prior}. "
            f"The fit started from {start} (seed {self.seed}), and {ending} {passes} "
            f"{'pass' if passes == 1 else 'passes'}.{scoring}"
        )
