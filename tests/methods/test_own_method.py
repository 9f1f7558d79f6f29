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


class Uniform(tt.TopicModel):
    topic_word = property(lambda self: self.topics.clone())

    def run_pass(self, docs, number):
        self.topics = torch.full((self.k, docs.n_words), 1 / docs.n_words, device=self.device)
        return tt.Pass({}, converged=True)

    def infer(self, counts):
        return self.topics.new_full((counts.shape[0], self.k), 1 / self.k)


def test_slips_in_a_class_are_named(corpus):
    class Silent(Uniform):
        def run_pass(self, docs, number):
            super().run_pass(docs, number)

    with pytest.raises(tt.FitError, match="name its tensors in `learned`"):
        Uniform(k=2).fit(corpus)
    with pytest.raises(tt.InputError, match=r"must be a tt\.Pass, not None"):
        Silent(k=2).fit(corpus)


def test_a_model_is_not_saved_without_its_parameters(corpus, tmp_path):
    class Layered(Uniform):
        learned = ("topics",)

        def start(self, docs, random):
            self.layer = torch.nn.Linear(2, 2)

    with pytest.raises(tt.InputError, match=r"layer\.weight"):
        Layered(k=2).fit(corpus).save(tmp_path / "model")


def test_signed_scores_are_not_taken_for_shares_on_held_out_documents(corpus):
    class Signed(Uniform):
        learned, scores = ("topics",), "signed"

    with pytest.raises(tt.InputError, match="give its class a log_likelihood"):
        Signed(k=2).fit(corpus).heldout(corpus)
