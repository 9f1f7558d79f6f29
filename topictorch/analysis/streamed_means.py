"""Adjusted means of more rows than memory holds, by period or group.

The rows are dealt into piles on disk, so that each cluster lies whole in one, and each pile is scored once.
A mixture's scores depend on their level's prior, which depends on their mean. That fixed point is found on a
random sample of each level, and then again with the sample's sums corrected by those of all rows. What is
left of the sample's error is that of a difference estimator, and is added to the variance.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import polars as pl
import torch
from scipy import sparse
from torch import Tensor

from topictorch.analysis import adjustment
from topictorch.analysis.merging import membership
from topictorch.analysis.prevalence import summing, table_of_means
from topictorch.blocks import row_blocks, row_lengths
from topictorch.corpus import Corpus
from topictorch.corpus.copies import may_be_stock_answers
from topictorch.engines.side_by_side import on_one_core
from topictorch.engines.streams import Stream
from topictorch.kernels import Csr
from topictorch.kernels.fold_in import fold_in, padded
from topictorch.methods.core.model import TopicModel
from topictorch.methods.dirichlet.model import SPARE_ALPHA, FixedTopics
from topictorch.storage.piles import Piles, open_piles

PILE_ENTRIES = 1 << 20  # of the counts, where a row stands for eight more
_BLOCK = 1 << 18  # entries and scores, so that a block's rounds stay in the cache
_PROBED = 10_000  # rows, for the prior's strength, the reliability and the length of an extract
_ROUNDS = 16  # of the fold-in, from a row's own shares to those under its level's prior
_MOST_STEPS, _TOLERANCE = 30, 0.05  # to the fixed point; in standard errors
_ROUGHLY = 50  # the first fixed point is only a start, and is sought as if from so many times fewer rows
_PASSING_ON = r"^((@\S+|rt|mt|via)( |$))+$"  # the terms that a retweet adds

Model = TopicModel[Any]
Progress = Callable[[str, int, int], None]
_TOPICS: WeakKeyDictionary[Model, FixedTopics] = WeakKeyDictionary()


@dataclass(frozen=True)
class Levels:
    """The periods or groups, in order, and how many rows each has."""

    names: pl.Series
    n: np.ndarray


def counted_rows(corpus: Corpus, first_row: int) -> pl.DataFrame:
    """The rows that have words: each one's date, its `entries` of the counts, and a number that copies share.

    Copies have the same words but for those that pass a post on. Stock answers are no copies.
    """
    counts = corpus.row_counts
    keys = np.random.PCG64(0).random_raw(counts.shape[1])
    keys[pl.Series(corpus.vocabulary).str.contains(_PASSING_ON).to_numpy()] = 0
    copies, sizes = counts.astype(np.uint64) @ keys, np.diff(counts.indptr)
    is_alone = may_be_stock_answers(counts, corpus.vocabulary, corpus.texts) | (copies == 0)
    copies[is_alone] = first_row + np.flatnonzero(is_alone)
    entries = counts.indices.astype(np.int64) << 32 | counts.data
    by_row = pl.DataFrame({"row": np.repeat(np.arange(len(corpus)), sizes), "entries": entries})
    dates = pl.Series([None] * len(corpus), dtype=pl.Date) if corpus.dates is None else corpus.dates
    rows = pl.DataFrame({"date": dates, "copies": copies}).filter(sizes > 0)
    return rows.hstack(
        by_row.set_sorted("row").group_by("row", maintain_order=True).agg("entries").drop("row")
    )


def means_of(
    stream: Stream,
    parts: Iterable[pl.DataFrame],
    groupings: Sequence[Levels],
    n_rows: int,
    n_entries: int,
    sums: Sequence[Sequence[int]] = (),
    scratch: Path | None = None,
    progress: Progress = lambda *_: None,
) -> list[pl.DataFrame]:
    """A table for each grouping, as from `prevalence.means_by`. Its topics are the model's, then `sums`.

    The `parts` have the columns entries and copies, a `level_0` and so on for each grouping, which may be
    null, and perhaps a `cluster`. `n_entries` is that of all their counts.
    """
    model, size = stream.model, 8 * n_rows + n_entries
    with ExitStack() as stack:
        piles, *samples = (stack.enter_context(open_piles(scratch)) for _ in range(1 + len(groupings)))
        n_piles = -(-size // PILE_ENTRIES)
        probe: list[pl.DataFrame] = []
        rows = _drawing(model, parts, groupings, samples, PILE_ENTRIES * n_rows / size / 4, n_rows, probe)
        _deal(rows, piles, n_piles, scratch, lambda done: progress("Sorting the rows", done, n_rows))
        plan = _plan(stream, pl.concat(probe), samples, membership(model.k, sums))

        totals, done = [_Sums.empty(len(levels.n), plan.width) for levels in groupings], 0
        for n, found in stream.map(_sum_pile, plan, enumerate(piles)):
            for total, (levels, each) in zip(totals, found, strict=True):
                total.add(levels, each)
            progress("Estimating the means", done := done + n, n_rows)
        return [
            _table(stream, plan, number, levels, totals[number], samples[number])
            for number, levels in enumerate(groupings)
        ]


@dataclass(frozen=True)
class _Priors:
    means: np.ndarray  # (levels, K)
    floor: np.ndarray  # (K,): the least of them, as `adjustment.own_prior` has it
    strength: float

    @classmethod
    def at(cls, means: np.ndarray, strength: float) -> "_Priors":
        return cls(
            means, adjustment.prior_at(torch.tensor(means).float(), strength).amin(0).numpy(), strength
        )

    def of(self, levels: np.ndarray, device: torch.device) -> Tensor:
        return adjustment.prior_at(torch.from_numpy(self.means[levels]).float(), self.strength).to(device)


@dataclass(frozen=True)
class _Plan:
    """How rows are scored: under their levels' `priors`, or else from extracts."""

    members: np.ndarray  # (K, sums)
    slope: np.ndarray  # (K,): of the extracts' means on the own scores, in a sample
    priors: Sequence[_Priors] = ()  # by grouping
    kappas: Sequence[float] = ()
    extract_length: int = 0

    @property
    def width(self) -> int:
        return sum(self.members.shape)

    def outcomes(self, scores: np.ndarray) -> np.ndarray:
        """The topics, and then the sums of some."""
        return np.hstack([scores, scores @ self.members]) if self.members.size else scores


@dataclass
class _Sums:
    """By level, over its units. A unit is one cluster's part of one level, with n rows and the total T."""

    counts: np.ndarray  # (levels, 3): of 1, n^2 and the reliabilities
    totals: np.ndarray  # (levels, 3, width): of T, nT and T^2
    moments: np.ndarray | float = (
        0  # over all rows, of their own scores x and their extracts' y; see `_moments`
    )

    @classmethod
    def empty(cls, levels: int, width: int) -> "_Sums":
        return cls(np.zeros((levels, 3)), np.zeros((levels, 3, width)))

    def add(self, levels: np.ndarray, other: "_Sums") -> None:
        self.counts[levels] += other.counts
        self.totals[levels] += other.totals
        self.moments = self.moments + other.moments


def _drawing(
    model: Model,
    parts: Iterable[pl.DataFrame],
    groupings: Sequence[Levels],
    samples: Sequence[Piles],
    pile_rows: float,
    n_rows: int,
    probe: list[pl.DataFrame],
) -> Iterator[pl.DataFrame]:
    """The `parts`, from which each level's sample and the `probe` are drawn as they pass.

    The sample's error falls with its size, and a mean's with the root of the level's; so the one size goes
    with the root of the other. The first row of a level is always taken, so that none is left without.
    """
    random = np.random.default_rng(model.seed)
    sizes = [
        np.minimum(levels.n, np.maximum(10 * model.k, 2 * np.sqrt(model.k * levels.n)))
        for levels in groupings
    ]
    piles = [(each.cumsum() // pile_rows).astype(np.int64) for each in sizes]
    is_met = [np.zeros(len(levels.n), bool) for levels in groupings]
    for part in parts:
        draw = random.random(len(part))
        is_probed = draw < _PROBED / n_rows
        for number, levels in enumerate(groupings):
            level = part[f"level_{number}"].fill_null(-1).to_numpy()
            is_taken = (level >= 0) & (draw < (sizes[number] / levels.n)[level])
            found, first = np.unique(level, return_index=True)
            new = first[(found >= 0) & ~is_met[number][found]]
            is_probed[new[: not is_met[number].any()]] = is_taken[new] = is_met[number][level[new]] = True
            if model.is_mixture:
                taken = part.filter(is_taken).select("entries", level=f"level_{number}")
                samples[number].add(taken.with_columns(pile=piles[number][level[is_taken]]))
        probe.append(part.filter(is_probed))
        yield part


def _deal(
    parts: Iterable[pl.DataFrame],
    piles: Piles,
    n_piles: int,
    scratch: Path | None,
    tell: Callable[[int], None],
) -> None:
    """By cluster. Copies are one cluster, which is that of the first of them."""
    with open_piles(scratch) as by_copies:
        done = 0
        for part in parts:
            if "cluster" in part:
                by_copies.add(part.with_columns(pile=pl.col("copies") % n_piles))
            else:
                piles.add(part.rename({"copies": "cluster"}).with_columns(pile=pl.col("cluster") % n_piles))
            tell(done := done + len(part))
        for pile in by_copies:
            cluster = pl.col("cluster").first().over("copies").fill_null(pl.col("copies"))
            piles.add(
                pile.with_columns(cluster).drop("copies").with_columns(pile=pl.col("cluster") % n_piles)
            )


def _plan(stream: Stream, probe: pl.DataFrame, samples: Sequence[Piles], members: np.ndarray) -> _Plan:
    model = stream.model
    scorer = adjustment.Scorer(_counts(probe, model), model.seed)
    if not model.is_mixture:
        length, random = scorer.extract_length, np.random.default_rng(model.seed)
        with on_one_core():
            moments = sum(
                _moments(model.transform(block).cpu().numpy(), _extracted(model, block, length, random))
                for _, block in row_blocks(scorer.counts, _BLOCK, model.k)
            )
        return _Plan(members, _slope(moments, len(probe)), extract_length=length)

    with on_one_core():
        strength = scorer.strength(model)
    priors, kappas = [], []
    for number, sample in enumerate(samples):
        start = _Priors.at(np.vstack(list(stream.map(_plain_means, None, sample))), strength)
        priors.append(_Priors.at(np.vstack(list(stream.map(_first_means, start, sample))), strength))
        rows = probe.drop_nulls(f"level_{number}")
        counts, level = _counts(rows, model), rows[f"level_{number}"].to_numpy()
        with on_one_core():
            shares = _under(model, counts, model.transform(counts), priors[-1], level)
            prior = priors[-1].of(level, model.device)
            kappas.append(adjustment.Scorer(counts, model.seed).kappa(model, shares, prior))
    return _Plan(members, np.ones(model.k), priors, kappas)


def _sum_pile(
    model: Model, plan: _Plan, numbered: tuple[int, pl.DataFrame]
) -> tuple[int, list[tuple[np.ndarray, _Sums]]]:
    """Its number of rows, and for each grouping the levels that it has and their sums."""
    rows = numbered[1].sort("cluster", maintain_order=True)
    random, clusters = np.random.default_rng([model.seed, numbered[0]]), rows["cluster"].rle_id().to_numpy()
    columns = [rows[name].fill_null(-1).to_numpy() for name in rows.columns if name.startswith("level_")]
    adders = [_Adder(np.unique(level[level >= 0]), plan) for level in columns]
    for span, counts in row_blocks(_counts(rows, model), _BLOCK, model.k):
        own, lengths = model.transform(counts), row_lengths(counts)
        going_on = clusters[span.stop] if span.stop < len(rows) else -1
        extracted = None if plan.priors else _extracted(model, counts, plan.extract_length, random)
        for number, (level, adder) in enumerate(zip(columns, adders, strict=True)):
            used = slice(None) if (level[span] >= 0).all() else level[span] >= 0
            if extracted is None:
                scores = _under(model, counts, own, plan.priors[number], level[span]).cpu().numpy()[used]
                reliability = lengths / (lengths + plan.kappas[number])
            else:
                scores, reliability = extracted[used] / plan.slope, np.ones(len(lengths))
                adder.sums.moments += _moments(own.cpu().numpy()[used], extracted[used])
            adder.add(clusters[span][used], level[span][used], scores, reliability[used], going_on)
    return len(rows), [(adder.levels, adder.sums) for adder in adders]


class _Adder:
    """Takes blocks of rows that are in the order of their clusters."""

    def __init__(self, levels: np.ndarray, plan: _Plan) -> None:
        self.levels, self.plan, self.sums = levels, plan, _Sums.empty(len(levels), plan.width)
        self._open = np.empty(0, np.int64), np.empty((0, 2 + len(plan.members)))  # the units not yet ended

    def add(
        self,
        clusters: np.ndarray,
        levels: np.ndarray,
        scores: np.ndarray,
        reliability: np.ndarray,
        going_on: int,
    ) -> None:
        """The cluster `going_on` may have more rows in the next block."""
        width, (open_keys, open_totals) = max(len(self.levels), 1), self._open
        keys = clusters.astype(np.int64) * width + self.levels.searchsorted(levels)
        keys, unit = np.unique(np.r_[open_keys, keys], return_inverse=True)
        values = np.empty((len(unit), open_totals.shape[1]))
        values[: len(open_keys)], new = open_totals, values[len(open_keys) :]
        new[:, 0], new[:, 1], new[:, 2:] = 1, reliability, scores
        units, ended = summing(unit, len(keys)) @ values, np.count_nonzero(keys // width != going_on)
        self._open = keys[ended:], units[ended:]

        found, level = np.unique(keys[:ended] % width, return_inverse=True)
        n, by_level, totals = (
            units[:ended, 0],
            summing(level, len(found)),
            self.plan.outcomes(units[:ended, 2:]),
        )
        totals = np.ascontiguousarray(totals)
        counts = by_level @ np.c_[np.ones(ended), n**2, units[:ended, 1]]
        each = by_level @ totals, by_level.multiply(n) @ totals, by_level @ totals**2
        self.sums.add(found, _Sums(counts, np.stack(each, 1)))


def _table(
    stream: Stream, plan: _Plan, number: int, levels: Levels, sums: _Sums, sample: Piles
) -> pl.DataFrame:
    (n_units, squared_sizes, information), (total, sized, squares) = sums.counts.T, sums.totals.swapaxes(0, 1)
    mean, k = total / levels.n[:, None], stream.model.k
    spread = (squares - 2 * mean * sized + mean**2 * squared_sizes[:, None]).clip(0)
    if plan.priors:
        shared = plan, plan.priors[number], mean[:, :k], levels.n
        found = list(stream.map(_final_means, shared, sample))
        mean, left = (np.vstack(each) for each in zip(*found, strict=True))
        spread += left
    else:
        moments, n = np.asarray(sums.moments), levels.n.sum()
        mean = (mean[:, :k] * plan.slope - moments[1] / n) / _slope(moments, n) + moments[0] / n
    n_units, kind = n_units.astype(np.int64), stream.model.scores
    return table_of_means(levels.names, levels.n, n_units, plan.outcomes(mean), spread, information, kind)


class _Sample:
    """The samples of some levels, in memory."""

    def __init__(self, model: Model, rows: pl.DataFrame) -> None:
        self.model, self.counts, self.level = model, _counts(rows, model), rows["level"].to_numpy()
        self.levels, position, self.n = np.unique(self.level, return_inverse=True, return_counts=True)
        self._by_level, self.own = (
            summing(position, len(self.levels)).astype("f4"),
            model.transform(self.counts),
        )
        self.position = position

    def mean(self, scores: np.ndarray) -> np.ndarray:
        return self._by_level @ scores.astype(np.float64) / self.n[:, None]

    def variance(self, scores: np.ndarray) -> np.ndarray:
        return (self.mean(scores**2) - self.mean(scores) ** 2).clip(0)

    def under(self, priors: _Priors) -> np.ndarray:
        """`priors` are those of these levels alone."""
        return _under(self.model, self.counts, self.own, priors, self.position).cpu().numpy()

    def fixed_point(self, priors: _Priors, offset: Any, n: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The means that are their own scores' plus `offset`, as far as `n` rows tell; and the scores."""
        error = np.sqrt(self.own.var(0, correction=0).mean().item() / n) + 1e-7
        mean = previous = torch.from_numpy(priors.means)
        for step in range(_MOST_STEPS):
            tried = adjustment.ahead(previous, mean, step).numpy()
            scores = self.under(replace(priors, means=tried))
            previous, mean = mean, torch.from_numpy(self.mean(scores) + offset)
            if (np.sqrt(np.square(mean.numpy() - tried).mean(1)) <= _TOLERANCE * error).all():
                break
        return mean.numpy(), scores


def _plain_means(model: Model, _: None, rows: pl.DataFrame) -> np.ndarray:
    sample = _Sample(model, rows)
    return sample.mean(sample.own.cpu().numpy())


def _first_means(model: Model, start: _Priors, rows: pl.DataFrame) -> np.ndarray:
    sample = _Sample(model, rows)
    return sample.fixed_point(replace(start, means=start.means[sample.levels]), 0, sample.n / _ROUGHLY)[0]


def _final_means(
    model: Model, shared: tuple[_Plan, _Priors, np.ndarray, np.ndarray], rows: pl.DataFrame
) -> tuple[np.ndarray, np.ndarray]:
    """With the variance that the sample adds to the levels' totals."""
    (plan, priors, of_all, n), sample = shared, _Sample(model, rows)
    priors, n = replace(priors, means=priors.means[sample.levels]), n[sample.levels]
    before = sample.under(priors)
    mean, after = sample.fixed_point(priors, of_all[sample.levels] - sample.mean(before), n)
    mean = mean.clip(0)
    left = sample.variance(plan.outcomes(after - before)) * (n * (n / sample.n - 1))[:, None]
    return mean / mean.sum(1, keepdims=True), left


def _under(model: Model, counts: Any, own: Tensor, priors: _Priors, levels: np.ndarray) -> Tensor:
    """Shares (N, K) under the priors of the rows' `levels`, from their `own`."""
    topics, device, strength = _topics(model), model.device, priors.strength
    floor, shares = padded(torch.tensor(priors.floor, device=device), SPARE_ALPHA), torch.empty_like(own)
    usual = model.sizes_and_prior[1]  # the prior of their own shares, if those have one
    for rows, block in row_blocks(counts, _BLOCK, model.k):
        docs, prior = Csr.from_scipy(block, device), priors.of(levels[rows], device)
        lengths = docs.row_sums().float()[:, None]
        start = own[rows] * lengths if usual is None else (own[rows] * (lengths + strength)).sub_(usual)
        state, lift = padded(start.clamp_(min=0).add_(prior), SPARE_ALPHA), padded(prior, SPARE_ALPHA) - floor
        for _ in range(_ROUNDS):
            fold_in(docs, state, topics.weights, floor, "leave_out", out=state).add_(lift)
        torch.div(state[:, : model.k], lengths + strength, out=shares[rows])
    return shares


def _topics(model: Model) -> FixedTopics:
    """Made once for each model, since a block is scored sooner than they are."""
    if model not in _TOPICS:
        _TOPICS[model] = adjustment.topics_of(model)
    return _TOPICS[model]


def _extracted(model: Model, counts: Any, length: int, random: np.random.Generator) -> np.ndarray:
    extracts, averaging = adjustment.extracts_of(counts, length, random)
    return averaging @ model.transform(extracts).cpu().numpy()


def _moments(own: np.ndarray, extracted: np.ndarray) -> np.ndarray:
    """The sums of x, y, xy, y^2 and x^2."""
    x, y = own.astype(np.float64), extracted.astype(np.float64)
    return np.array([each.sum(0) for each in (x, y, x * y, y * y, x * x)])


def _slope(moments: Any, n: int) -> np.ndarray:
    x, y, xy, yy, xx = torch.from_numpy(moments)
    return adjustment.extracts_slope(xy - x * y / n, yy - y * y / n, xx - x * x / n).numpy()


def _counts(rows: pl.DataFrame, model: Model) -> sparse.csr_matrix:
    entries = rows["entries"].explode(empty_as_null=False).to_numpy()
    offsets = np.r_[0, rows["entries"].list.len().to_numpy().cumsum()].astype(np.int64)
    arrays = (entries & 0xFFFFFFFF).astype(np.int32), (entries >> 32).astype(np.int32), offsets
    counts = sparse.csr_matrix(arrays, (len(rows), len(model.vocabulary)))
    counts.check_format()  # the kernels check no bounds
    return counts
