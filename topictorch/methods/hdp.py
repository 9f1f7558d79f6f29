"""The hierarchical Dirichlet process (Teh et al. 2006), with truncated stick-breaking weights."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from topictorch.errors import InputError, warn
from topictorch.methods.calibration import calibrate_alpha, describe_calibration
from topictorch.methods.core import memory
from topictorch.methods.core.data import Documents
from topictorch.methods.core.model import Pass
from topictorch.methods.hdp_search import FIRST_SIZE, SPARE, Search
from topictorch.methods.mixture import COLLAPSED_REFERENCE, MixtureModel, require_prior
from topictorch.settings import require

_NOTABLE_SHARE = 0.005


@dataclass(frozen=True)
class HDPOptions:
    truncation: int
    alpha: float
    gamma: float
    eta: float | None
    sample: int
    passes: int
    tolerance: float

    def __post_init__(self) -> None:
        for name in ("truncation", "sample", "passes"):
            require(getattr(self, name) >= 1, name, getattr(self, name), "at least 1")
        for name in ("alpha", "gamma", "eta"):
            if getattr(self, name) is not None:
                require_prior(name, getattr(self, name))
        require(self.tolerance > 0, "tolerance", self.tolerance, "above 0")


def default_eta(n_tokens: int, n_words: int) -> float:
    """Large enough that a large corpus does not get a topic for each thread, and small in a small one."""
    return round(max(0.05, min(0.005 * n_tokens / n_words, n_words / 3000, 0.5)), 3)


class HDP(MixtureModel[HDPOptions]):
    """`tt.HDP(truncation=1000, seed=0, **options)`; conf/method/hdp.yaml explains the options."""

    name = "hdp"
    Options = HDPOptions
    learned = (*MixtureModel.learned, "weights")
    weights: Tensor  # pi (K,)
    work: Search
    size_option = "method.truncation"
    references = (
        "Teh, Y. W., Jordan, M. I., Beal, M. J., & Blei, D. M. (2006). Hierarchical Dirichlet processes. "
        "Journal of the American Statistical Association, 101(476), 1566-1581.",
        "Bryant, M., & Sudderth, E. B. (2012). Truly nonparametric online variational inference for "
        "hierarchical Dirichlet processes. Advances in Neural Information Processing Systems, 25.",
        COLLAPSED_REFERENCE,
    )

    def __init__(self, *, seed: int | None = None, **options: Any) -> None:
        if "k" in options:
            raise InputError(
                "HDP finds its own number of topics; set the most that it may use with truncation."
            )
        super().__init__(1, seed, **options)

    @property
    def max_passes(self) -> int:
        return self.options.passes

    @property
    def first_k(self) -> int:
        return min(FIRST_SIZE, self.options.truncation)

    def memory_needed(self, size: memory.Size) -> memory.Need:
        whole = super().memory_needed(size)
        # Merging keeps five more matrices for the sample, and the topics of two other fits.
        sampled = min(1, self.options.sample / size.documents) * size.by_document
        return memory.Need(whole.sparse, whole.dense + 5 * sampled + 2 * size.by_word)

    def start(self, docs: Documents, random: torch.Generator) -> None:
        def check_room(topics: int) -> None:
            memory.check(self, memory.Size.of(docs.host, topics), docs.device)

        self.summary["eta"] = self.options.eta or default_eta(docs.n_tokens, docs.n_words)
        self.work = Search(docs, self.options, self.summary["eta"], random, check_room)

    def run_pass(self, docs: Documents, number: int) -> Pass:
        return self.work.run_pass()

    def finish(self, docs: Documents) -> None:
        posterior, schedule, weights = self.work.posterior, self.work.schedule, self.work.weights()
        calibrate_alpha(posterior, schedule.sample, schedule.n_documents, self.seed)
        self.k, self.weights = posterior.k, weights[self.keep(posterior)]
        sizes = posterior.counts.sum(0)
        self.summary["topics"] = self.k
        self.summary["topics_over_half_a_percent"] = int((sizes >= _NOTABLE_SHARE * sizes.sum()).sum())
        if self.work.stepped_back:
            self.summary["stepped_back"] = True
            warn(
                f"HDP's count of {self.k} topics is rough: it had none to spare, but twice as many predicted "
                "words worse. Few or short texts can cause this; trust a study's other methods more."
            )
        elif self.k > (1 - SPARE) * self.options.truncation:
            warn(
                f"HDP uses {self.k} topics, and so has reached its limit of {self.options.truncation}; "
                "raise method.truncation to see how many it would choose."
            )

    def describe(self) -> str:
        self.require_fitted()
        options = self.options
        ending = (
            f"Its remaining {self.k} topics were then refined on every document."
            if self.summary["converged"]
            else f"This procedure was stopped unfinished in pass {self.summary['passes']}, so the {self.k} "
            "topics that it then had may not be the number that it would have chosen."
        )
        until = (
            "doubling made document completion worse, when the fit before was kept"
            if self.summary.get("stepped_back")
            else "a fit had topics to spare or reached the truncation"
        )
        return (
            "We fitted a hierarchical Dirichlet process (Teh et al., 2006) with stick-breaking weights "
            f"truncated at {options.truncation} topics, concentrations {options.alpha:g} (documents) and "
            f"{options.gamma:g} (corpus), and a topic-word prior of {self.summary['eta']:g}, by a form of "
            "zero-order collapsed variational inference (Asuncion et al., 2009) in batch mode. To find the "
            f"number of topics, fits of doubling size were made to at most {options.sample:,} documents, "
            f"each started from a non-negative factorisation (seed {self.seed}). Unused topics were pruned, "
            "and pairs merged where that raised a variational bound (after Bryant & Sudderth, 2012, but "
            f"without split moves), until {until}. "
            f"{ending} {describe_calibration(self.alpha)}"
        )
