"""The fold-in: share each token among the topics, and add the shares up by document or by word.

An entry x of word w in document d gets responsibilities p over topics, from the word's weights
B = word_topic[w] and the document's g = doc_topic[d], its topic counts plus alpha
(~ means normalised over topics):

    plain:       p ~ B * g
    mean_field:  p ~ B * exp(digamma(g))
    leave_out:   q ~ B * g;  p ~ B * max(g - q, alpha)
    collapsed:   q ~ B * g;  p ~ B * g / (1 + B / Z + x * g * unit / sum(B * g))

`collapsed` leaves the token out of its document, and the whole entry out of the topics, in which a token
weighs `unit`, one over the topic's size. It solves p = (B - x * p * unit) * (g - p) / Z for p, roughly.
Z, the evidence of the rest of the document, is taken as sum(B * (g - REACTION * q)). Subtracting q instead,
as `leave_out` does, takes too much from the topics that suit a word, which in short texts blurs them.

p is never stored. `fold_in` sums x * p along documents, and `count_words` along the rows of the
transpose. Both are one kernel in which a row has one writer, so no sum depends on timing or threads.
"""

from enum import IntEnum

import torch
from torch import Tensor
from torch.nn.functional import pad

from topictorch.kernels.backend import run
from topictorch.kernels.csr import Csr
from topictorch.kernels.segments import segments_of
from topictorch.kernels.spmm import spmm

RULES = ("plain", "mean_field", "leave_out", "collapsed")
TINY = 1e-30  # guards a sum of weights
MEAN_FIELD_FLOOR = 1e-12  # exp(digamma) underflows for small alpha
REACTION = 2.0  # over 1, because the document's other tokens have also leaned towards this one
LEAST_EVIDENCE = 0.05  # Z, as a share of sum(B * g)


class Mode(IntEnum):
    PLAIN = 0
    MEAN_FIELD = 1
    LEAVE_OUT = 2  # rows are documents
    LEAVE_OUT_BY_WORD = 3  # rows are words
    COLLAPSED = 4
    COLLAPSED_BY_WORD = 5


def padded_width(k: int, device: torch.device) -> int:
    """The width at which the kernel reads whole vectors. Give the spare topics zero word weights."""
    multiple = 16 if device.type == "cuda" else 8
    return -(-k // multiple) * multiple


def padded(tensor: Tensor, value: float) -> Tensor:
    """With spare topics of this `value` added, up to `padded_width`."""
    k = tensor.shape[-1]
    return pad(tensor, (0, padded_width(k, tensor.device) - k), value=value).contiguous()


def mean_field_weights(doc_topic: Tensor) -> Tensor:
    return doc_topic.digamma().exp_().add_(MEAN_FIELD_FLOOR)


def fold_in(
    docs: Csr,
    doc_topic: Tensor,
    word_topic: Tensor,
    alpha: Tensor,
    rule: str,
    *,
    out: Tensor | None = None,
    unit: Tensor | None = None,
    rounds: int = 1,
    tolerance: float = 0.0,
    log_evidence: Tensor | None = None,
) -> Tensor:
    """Refine `doc_topic` (N, K) to alpha + sum_w x * p, given `word_topic` (V, K) and `alpha` (K,).

    A document stops before `rounds` once a round changes its counts by at most `tolerance` of their
    sum. The result goes to `out`, which may be `doc_topic`. To `log_evidence`, a float64 scalar,
    is added the sum of x * log(what p was divided by) in the last round.
    """
    out = torch.empty_like(doc_topic) if out is None else out
    unit = _unit_for(rule, unit, alpha)
    _check(docs, doc_topic, word_topic, alpha, unit, out)
    mode = Mode[rule.upper()]
    for rows, block in docs.blocks():
        evidence = out.new_empty(0 if log_evidence is None else block.nnz)
        tensors = doc_topic[rows], word_topic, alpha, unit, out[rows], evidence
        run("fold_in", out.device, block, *tensors, mode, rounds, tolerance, False, width=len(alpha))
        if log_evidence is not None:
            log_evidence += evidence.log_().mul_(block.values).sum()  # pairwise, so float32 is enough
    return out


def count_words(
    words: Csr,
    doc_topic: Tensor,
    word_topic: Tensor,
    alpha: Tensor,
    rule: str,
    *,
    add_to: Tensor,
    unit: Tensor | None = None,
) -> Tensor:
    """Add sum_d x * p to `add_to` (V, K). `words` is the transpose of the documents' counts."""
    unit = _unit_for(rule, unit, alpha)
    _check(words, word_topic, doc_topic, alpha, unit, add_to)
    if rule == "mean_field":
        doc_topic = mean_field_weights(doc_topic)
    mode = {"leave_out": Mode.LEAVE_OUT_BY_WORD, "collapsed": Mode.COLLAPSED_BY_WORD}.get(rule, Mode.PLAIN)

    def added(sparse: Csr, own: Tensor, out: Tensor) -> Tensor:
        tensors = own, doc_topic, alpha, unit, out, out.new_empty(0)
        run("fold_in", out.device, sparse, *tensors, mode, 1, 0.0, True, width=len(alpha))
        return out

    for rows, block in words.blocks():
        if cut := segments_of(block):
            own = word_topic[rows].index_select(0, cut.rows)
            add_to[rows].add_(spmm(cut.joins, added(cut.parts, own, torch.zeros_like(own))))
        else:
            added(block, word_topic[rows], add_to[rows])
    return add_to


def _unit_for(rule: str, unit: Tensor | None, alpha: Tensor) -> Tensor:
    if unit is None and rule == "collapsed":
        raise ValueError("The collapsed rule needs `unit`.")
    return alpha if unit is None else unit  # the other rules never read it


def _check(sparse: Csr, own: Tensor, other: Tensor, alpha: Tensor, unit: Tensor, out: Tensor) -> None:
    """The kernels index without bounds checks."""
    k = len(alpha)
    expected = (len(sparse), k), (sparse.n_columns, k), (k,), (k,), (len(sparse), k)
    for tensor, shape in zip((own, other, alpha, unit, out), expected, strict=True):
        if tensor.shape != shape or tensor.dtype != torch.float32 or not tensor.is_contiguous():
            raise ValueError(
                f"Expected contiguous float32 of shape {shape}, got {tensor.dtype} {tensor.shape}."
            )
