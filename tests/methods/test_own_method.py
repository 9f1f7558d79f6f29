"""A user's own class: its options, its name and its saved models."""

from dataclasses import dataclass

import pytest
import torch

import topictorch as tt


@pytest.fixture(scope="module")
def corpus(themed_texts):
    return tt.Corpus.from_texts(themed_texts((20, 20, 20)))


class LDA(tt.LDA):
    def infer(self, counts):
        return super().infer(counts).round()


class Sharpened(tt.LSA):
    @dataclass(frozen=True, kw_only=True)
    class Options(tt.LSA.Options):
        power: float


def test_a_class_with_a_built_in_name_loads_as_itself(corpus, tmp_path):
    model = LDA(k=3).fit(corpus)
    model.save(tmp_path)
    assert type(loaded := tt.load(tmp_path)) is LDA
    assert torch.equal(loaded.transform(corpus), model.transform(corpus))


def test_its_options_are_checked_and_inherit_their_defaults():
    assert vars(Sharpened(power=2).options) == vars(tt.LSA().options) | {"power": 2.0}
    for options, message in [({}, "needs a value for power"), ({"powr": 1}, "Did you mean power")]:
        with pytest.raises(tt.InputError, match=message):
            Sharpened(**options)
