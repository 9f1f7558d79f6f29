"""A stand-in CUDA card, for machines without one.

    with plugged_in() as card:  # or the `card` fixture
        model = tt.LDA(k=50).fit(corpus, "cuda")
    assert card.waits.total() <= 100, card.waits.worst()

Its tensors say cuda:0, and the CPU computes for them. It refuses what CUDA refuses, and counts launches and
waits (synchronisations). It says nothing of a card's speed or rounding, nor of races between streams or
between graphs that share a pool. It serves one thread, outside `torch.inference_mode`.
"""

from contextlib import contextmanager

import torch

from tests.gpu.stand_in import dispatch, guard, kernels, runtime, seams
from tests.gpu.stand_in.card import Card


@contextmanager
def plugged_in(proven=False, **traits):
    """Give this process a card with these `Card` traits, and undo every change afterwards.

    topictorch takes a `proven` card to have passed its self-tests, which then add nothing to the counts.
    """
    if torch.cuda.is_available():
        raise RuntimeError("This process has a card already.")
    card = Card(**traits)
    with (
        guard.registered(),
        runtime.answering(card),
        seams.meeting_a_card(proven),
        kernels.standing_in(card),
        dispatch.routed_to(card),
    ):
        yield card
