"""Latent Dirichlet allocation (Blei, Ng and Jordan 2003) by variational inference.

Each topic is a distribution over the words, with prior eta, and each document a distribution over the
topics, with prior alpha. The fit takes turns: it shares each document's tokens among the topics (the
E-step), and adds those shares up by word (the M-step). New documents are scored by the E-step alone.
"""

import math
from dataclasses import asdict, dataclass, replace
from typing import Any

import torch
from torch import Tensor

from topictorch.corpus import Corpus
from topictorch.kernels.fold_in import count_words, fold_in, padded
from topictorch.methods.core import descriptions
from topictorch.methods.core.checkpoints import Resumable
from topictorch.methods.core.data import Documents
from topictorch.methods.core.memory import Need, Size
from topictorch.methods.core.model import Pass
from topictorch.methods.core.momentum import extrapolate
from topictorch.methods.dirichlet import schedules
from topictorch.methods.dirichlet.model import (
    RULES,
    SPARE_ALPHA,
    MixtureModel,
    even_start,
    require_priors,
    scoring_prior,
    word_weights,
)
from topictorch.methods.dirichlet.schedules import Batch
from topictorch.methods.dirichlet.start import (
    EARLY_PASSES,
    general_alpha,
    nmf_shares,
    noise_shares,
    starts_from_clusters,
)
from topictorch.methods.steering.keywords import Anchors
from topictorch.methods.steering.model import Steered, SteeredOptions
from topictorch.settings import require

MIN_ALPHA = 1e-4
MANY_TOPICS = 30  # about where the collapsed update begins to predict real text better than leave-out
_ALPHA_DOCUMENTS = 1024  # from which alpha is learned
_SCORING_ENTRIES, _SCORING_SHARE = 20_000, 0.2  # that set the scoring prior; of the documents in a part
_WARM = {"mode": "batch", "start": "nmf"}  # a fit from earlier topics needs no sample, and has no plateau
_OVERSHOOT = 4  # passes after alpha is first learned, in which a collapsed fit stalls and then goes on
_PLATEAU = 0.01  # the least that the log-likelihood per token must rise from a random start


@dataclass(frozen=True, kw_only=True)
class LDAOptions(SteeredOptions):
    alpha: Any
    eta: float
    update: str
    mode: str
    tolerance: float
    momentum: float
    rounds: int | None
    batch_size: int | None
    tau: float
    kappa: float

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.alpha not in ("auto", "learned"):
            require(self.alpha is not None, "alpha", None, "auto, learned or a number")
            require_priors(self, "alpha", also="auto, learned or ")
        require_priors(self, "eta")
        self.require_one_of("update", "auto", *RULES)
        self.require_one_of("mode", "growing", "online", "batch")
        require(
            self.start in ("nmf", "random"), "start", self.start, "nmf, random or an earlier run's folder"
        )
        self.require_at_least(0, "tolerance")
        self.require_at_least(1, "rounds", "batch_size", "tau")
        self.require_between(0, 0.95, "momentum")
        self.require_between(0, 1, "kappa")


class Posterior(Resumable):
    """The topics' lambda (counts plus eta) and the prior alpha, padded with spare topics of no weight."""

    state_names = ("word_topic", "ahead", "alpha")

    def __init__(
        self,
        counts: Tensor,
        alpha: Tensor,
        eta: float,
        update: str = "leave_out",
        anchors: Anchors | None = None,
    ) -> None:
        self.anchors = anchors
        self.k, self.eta, self.update, self.rule = len(alpha), eta, update, RULES[update]
        self.word_topic = padded(counts + eta, eta)  # (V, K)
        self.ahead = self.word_topic.clone()  # carried on in the direction that it last moved
        self.weights = torch.empty_like(self.word_topic)  # of the words in the topics, for one step
        self.alpha = padded(alpha, SPARE_ALPHA)
        self.live = padded(torch.ones_like(alpha), 0.0)

    @property
    def counts(self) -> Tensor:
        return (self.word_topic[:, : self.k] - self.eta).clamp_(min=0)

    def favoured(self, word_topic: Tensor) -> Tensor:
        """A keyword's prior in its topic is half its count in the corpus. This adds it, in place."""
        return self.anchors.favour(word_topic) if self.anchors else word_topic

    def step(
        self,
        batches: list[Batch],
        *,
        rounds: int = 1,
        tolerance: float = 0.0,
        momentum: float = 0.0,
        scale: float = 1.0,
        step_size: float = 1.0,
    ) -> Tensor:
        """One update of the topics (Hoffman, Blei and Bach 2010, Algorithm 2). Batch mode has step size 1.

        Returns the log-likelihood of the batches' tokens, each predicted from the rest of its document.
        """
        # Buffers are handed round, since on a CPU new memory costs as much as the arithmetic.
        word_weights(self.favoured(self.ahead), self.update, self.live, out=self.weights)
        self.unit = self.live / self.ahead.sum(0)  # a token's weight in each topic
        target = self.ahead.fill_(self.eta / scale)
        log_likelihood = target.new_zeros((), dtype=torch.float64)
        for batch in batches:
            doc_topic = self.e_step(batch, rounds, tolerance, momentum, log_likelihood)
            # M-step: lambda_wk = eta + scale * sum over documents of n_dw * phi_dwk.
            count_words(
                batch.words, doc_topic, self.weights, self.alpha, self.rule, unit=self.unit, add_to=target
            )
        if scale != 1 or step_size != 1:
            target.mul_(scale).lerp_(self.word_topic, 1 - step_size)
        self.word_topic, self.ahead = target, extrapolate(target, self.word_topic, momentum)
        return log_likelihood

    def e_step(
        self, batch: Batch, rounds: int, tolerance: float, momentum: float, log_likelihood: Tensor
    ) -> Tensor:
        """Update gamma (N, K), with the topics fixed: gamma_dk = alpha_k + sum over words of n_dw * phi_dwk.

        phi_dwk, topic k's share of word w in document d, is in proportion to the topic's weight in the
        document times the word's weight in the topic. `fold_in` works it out as it goes, and never stores it.
        """
        if batch.ahead is None:
            start = even_start(batch.lengths, self.alpha, self.live)
            batch.ahead = fold_in(batch.docs, start, self.weights, self.alpha, self.rule, unit=self.unit)
        others = (batch.ahead.sum(1) - 1).clamp_(min=self.alpha.sum())
        log_likelihood -= others.log_().mul_(batch.lengths).sum()
        doc_topic = fold_in(
            batch.docs, batch.ahead, self.weights, self.alpha, self.rule, unit=self.unit,
            out=batch.ahead, rounds=rounds, tolerance=tolerance, log_evidence=log_likelihood,
        )  # fmt: skip
        batch.doc_topic, batch.ahead = doc_topic, extrapolate(doc_topic, batch.doc_topic, momentum)
        return batch.ahead

    def rescale(self, factor: float) -> None:
        """Make the counts those of a corpus `factor` times as large."""
        self.ahead.copy_(self.word_topic.sub_(self.eta).clamp_(min=0).mul_(factor).add_(self.eta))

    def tables(self, batch: Batch, documents: int = _ALPHA_DOCUMENTS, bursty: bool = False) -> Tensor:
        """How many times the first `documents` drew each topic from the prior, on average, (K,).

        A fractional count is read as a chance that the topic is there at all (Teh, Kurihara and Welling
        2008). Taken as it stands, every trace of a topic would count as a draw. The chance is that of a
        Poisson count, or if `bursty` of a geometric one, since a topic's tokens come together.
        """
        assert batch.doc_topic is not None
        alpha = self.alpha[: self.k]
        counts = (batch.doc_topic[:documents, : self.k] - alpha).clamp_(min=1e-6)
        present = counts / (1 + counts) if bursty else -torch.expm1(-counts)
        return alpha * ((alpha + counts / present).digamma_().sub_(alpha.digamma()).mul_(present)).mean(0)

    def learn_alpha(self, batch: Batch, total: float | None) -> None:
        """Take a step of Minka's fixed point, keeping alpha's sum at `total` if that is given."""
        alpha = self.alpha[: self.k]
        if total is None:
            # Leave-out counts are smooth, and read as Poisson they would put the sum at twice the truth.
            tables, mass = self.tables(batch, bursty=self.update != "textbook"), alpha.sum()
            target = tables / ((mass + batch.lengths[:_ALPHA_DOCUMENTS]).digamma() - mass.digamma()).mean()
        else:
            tables = self.tables(batch)
            target = tables * (total / tables.sum())
        alpha.copy_(target.clamp_(min=MIN_ALPHA))

    def scoring_prior(
        self, batch: Batch, n_documents: int, seed: int, most_parts: int = 5
    ) -> tuple[Tensor, float]:
        """From the first documents of `batch`, whose counts are taken out of the topics a part at a time."""
        assert batch.doc_topic is not None
        enough = min(max(_SCORING_ENTRIES * len(batch.docs) // batch.docs.nnz, 100), len(batch.docs))
        size, parts = math.ceil(min(enough, _SCORING_SHARE * n_documents)), []
        weights = word_weights(self.word_topic, self.update, self.live)
        for start in range(0, enough, size)[:most_parts]:
            stop, theirs = min(start + size, enough), torch.zeros_like(weights)
            docs = batch.docs.rows(start, stop)
            count_words(
                docs.transposed(),
                batch.doc_topic[start:stop],
                weights,
                self.alpha,
                self.rule,
                unit=self.live / self.word_topic.sum(0),
                add_to=theirs,
            )
            parts.append(((self.word_topic - theirs)[:, : self.k].clamp_(min=self.eta), docs))
        return scoring_prior(parts, self.word_topic[:, : self.k].sum(0), self.update, seed)

    def largest_first(self) -> Tensor:
        return self.counts.sum(0).argsort(descending=True, stable=True)


@dataclass
class _Work(Resumable):
    state_names = ("posterior", "schedule", "settled")

    posterior: Posterior
    schedule: schedules.GrowingBatch | schedules.Online
    held_passes: int  # before alpha is first learned
    settled: bool = False


class LDA(Steered[LDAOptions], MixtureModel[LDAOptions]):
    """`tt.LDA(k=50, seed=0, **options)`; conf/method/lda.yaml explains the options."""

    name = "lda"
    description = descriptions.lda
    Options = LDAOptions
    work: _Work
    keyword_rule = "In every update, half of each keyword's count in the corpus was added to its topic."

    def __init__(self, k: int | None = None, seed: int | None = None, **options: Any) -> None:
        super().__init__(k, seed, **options)
        if self.options.update == "auto" and self.earlier and isinstance(self.earlier.model, MixtureModel):
            # A change of update would move the earlier topics away from their labels.
            update = "collapsed" if self.earlier.model.update_rule == "collapsed" else "leave_out"
            self.options = replace(self.options, update=update)
            self.hparams["update"] = update

    @property
    def update_rule(self) -> str:
        if self.options.update != "auto":
            return self.options.update
        return "collapsed" if self.k >= MANY_TOPICS else "leave_out"

    @property
    def settled_options(self) -> dict[str, Any]:
        return super().settled_options | {"update": self.update_rule}

    @property
    def momentum(self) -> float:
        """It would carry a keyword topic away from its start before the keywords could hold it."""
        return 0.0 if self.keywords else self.options.momentum

    def memory_needed(self, size: Size) -> Need:
        whole = super().memory_needed(size)
        # Online, a batch is let go after its update.
        return Need(0, whole.dense - 2 * size.by_document) if self.options.mode == "online" else whole

    def start(self, docs: Documents, random: torch.Generator) -> None:
        options, k, earlier = self.options, self.k, self.earlier
        self.steer(docs)
        learned = isinstance(options.alpha, str)
        general = learned and options.start == "nmf" and k > 1 and not self.n_given
        alpha = torch.full((k,), 1 / k if learned else float(options.alpha), device=docs.device)
        alpha[0] += general * general_alpha(docs, k, early=True)
        frequency = docs.word_counts[:, None].float()
        if self.n_given:
            usual = nmf_shares if options.start == "nmf" else noise_shares
            counts = self.start_shares(docs, random, usual).mul_(frequency)
            if earlier and earlier.alpha is not None and learned:
                total = earlier.k / k / earlier.alpha.sum() if options.alpha == "auto" else 1
                alpha[: earlier.k] = (earlier.alpha * total).to(docs.device)
        elif options.start == "nmf":
            counts = nmf_shares(docs, k, random, general).mul_(frequency)
            if starts_from_clusters(docs, k):
                self.summary["started_from_clusters"] = True
        elif options.update == "textbook":
            # Nearly flat, as published: this update would keep whatever a rougher start happened to say.
            counts = (0.8 + 0.4 * torch.rand(docs.n_words, k, generator=random)).to(docs.device)
        else:
            counts = noise_shares(docs, k, random).mul_(frequency)
        posterior = Posterior(counts, alpha, options.eta, self.update_rule, self.anchors)

        schedule: schedules.GrowingBatch | schedules.Online
        if options.mode == "online":
            size = options.batch_size or min(4096, max(256, len(docs) // 16))
            schedule = schedules.Online(docs, size, random, options.tau, options.kappa, options.rounds or 20)
            held_passes = math.ceil(EARLY_PASSES / schedule.n_batches)
        else:
            sizes = schedules.sample_sizes(docs, k) if options.mode == "growing" else [len(docs)]
            rounds = options.rounds or (20 if options.update == "textbook" else 1)
            schedule = schedules.GrowingBatch(docs, sizes, random, self.momentum, rounds)
            held_passes = 0 if earlier and earlier.k == k else EARLY_PASSES
        self.work = _Work(posterior, schedule, min(held_passes, options.passes // 2) if learned else 0)

    def run_pass(self, docs: Documents, number: int) -> Pass:
        work, options = self.work, self.options
        converged = work.settled  # one more pass after that, without momentum
        log_likelihood = work.schedule.run_pass(
            work.posterior, last=converged or number + 1 >= options.passes
        )
        if isinstance(options.alpha, str) and number + 1 >= work.held_passes:
            work.posterior.learn_alpha(work.schedule.sample, total=1.0 if options.alpha == "auto" else None)
            if options.alpha == "auto" and not self.n_given:
                work.posterior.alpha[0].clamp_(min=general_alpha(docs, self.k))
        waited = work.held_passes + _OVERSHOOT * (self.update_rule == "collapsed" and work.held_passes > 0)
        since_hold = work.schedule.log_likelihoods[-max(1, number - waited) :]
        work.settled = work.schedule.is_whole and schedules.has_settled(since_hold, options.tolerance)
        if options.start == "random" and self.k > 1 and not self.n_given and work.settled:
            # Random topics are all alike, and part so slowly at first that the fit can look finished.
            work.settled = log_likelihood + math.log(self.history[0]["training perplexity"]) > _PLATEAU
        return Pass({"training perplexity": math.exp(-log_likelihood)}, converged)

    def finish(self, docs: Documents) -> None:
        posterior = self.work.posterior
        alpha, order = posterior.alpha, self.topic_order(posterior.counts.sum(0))
        if self.earlier and self.earlier.is_refit and self.earlier.alpha is not None:
            sizes = posterior.word_topic.sum(0)[: self.k]
            alpha = sizes * (float(self.earlier.alpha.sum()) / sizes.sum())
        elif self.options.alpha == "auto":
            alpha, _ = posterior.scoring_prior(self.work.schedule.sample, len(docs), self.seed)
        self.word_topic, self.alpha = posterior.word_topic[:, order], alpha[order]
        self.summary |= {"alpha_sum": float(self.alpha.sum()), "update": self.update_rule}

    def refit(self, corpus: Corpus) -> "LDA":
        return self.build(self.k, self.seed, **asdict(self.options) | _WARM).fit_from(self, corpus)
