"""On a card, a small fit's time goes to launches and to waits, so each method has a budget of both."""

import pytest

import topictorch as tt
from topictorch.methods.registry import method_named
from topictorch.settings import choices_in

# For a fit to the demo at K=50, with its upload: up to a tenth above the counts. Rounding can change how many
# passes a fit takes, so one that takes more than these gets more in proportion.
BUDGETS = {  # launches, waits, passes
    "lsa": (700, 46, 3),
    "pca": (830, 48, 3),
    "fa": (2_060, 85, 4),
    "nmf": (1_960, 25, 3),
    "plsa": (1_990, 26, 4),
    "lda": (2_540, 57, 24),
    "hdp": (8_900, 124, 66),
    "docnade": (5_750, 74, 9),
    "nvdm": (7_975, 112, 15),
}
MOST_VARIANTS = 10  # that Triton compiles for one fit


@pytest.mark.parametrize("name", choices_in("method"))
def test_a_fit_keeps_to_its_budget(name, card):
    method = method_named(name)
    model = (method(k=50) if not method.finds_own_k else method()).fit(tt.read())
    launches, waits = card.launches.total(), card.waits.total()
    assert model.summary["device"] == "cuda"
    assert name in BUDGETS, f"Give {name} a budget: it took {launches:,} launches and {waits:,} waits."
    most_launches, most_waits, passes = BUDGETS[name]
    scale = max(1, len(model.history) / passes)
    assert launches <= scale * most_launches, f"The most launches:\n{card.launches.worst()}"
    assert waits <= scale * most_waits, f"The most waits:\n{card.waits.worst()}"
    assert sum(map(len, card.variants.values())) <= MOST_VARIANTS
