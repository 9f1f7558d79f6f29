"""On a card, a small fit's time goes to launches and to waits, so each method has a budget of both."""

import pytest

import topictorch as tt
from topictorch.methods.storage import method_named
from topictorch.settings import choices_in

# For a fit to the demo at K=50, with its upload: about a tenth above the counts.
BUDGETS = {  # launches, waits
    "lsa": (700, 46),
    "pca": (840, 48),
    "fa": (2_080, 87),
    "nmf": (1_960, 26),
    "plsa": (2_000, 27),
    "lda": (2_550, 57),
    "hdp": (24_800, 337),
    "docnade": (6_370, 84),
    "nvdm": (7_975, 107),
}
MOST_VARIANTS = 10  # that Triton compiles for one fit


@pytest.mark.parametrize("name", choices_in("method"))
def test_a_fit_keeps_to_its_budget(name, card):
    method = method_named(name)
    model = (method(k=50) if method.size_option == "k" else method()).fit(tt.read())
    launches, waits = card.launches.total(), card.waits.total()
    assert model.summary["device"] == "cuda"
    assert name in BUDGETS, f"Give {name} a budget: it took {launches:,} launches and {waits:,} waits."
    assert launches <= BUDGETS[name][0], f"The most launches:\n{card.launches.worst()}"
    assert waits <= BUDGETS[name][1], f"The most waits:\n{card.waits.worst()}"
    assert sum(map(len, card.variants.values())) <= MOST_VARIANTS
