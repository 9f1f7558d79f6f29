from dataclasses import replace

import numpy as np
import polars as pl
import pytest
import torch
from scipy.sparse import csr_matrix

import topictorch as tt
from topictorch.report.run.page import word_rankings
from topictorch.report.run.text import RunText
from topictorch.results import excerpts, maps
from topictorch.results.build import candidate_words
from topictorch.results.run_info import Validated
from topictorch.results.tsne_gradient import divergence_and_gradient


def test_frames_agree_with_each_other(themed_run):
    documents, groups = themed_run.documents(), themed_run.groups()
    np.testing.assert_allclose(themed_run.topics()["size"], np.array([200, 80, 20]) / 300, atol=0.02)
    by_pandas = documents.groupby("outlet")[["topic_0", "topic_1", "topic_2"]].mean()
    np.testing.assert_allclose(
        groups.pivot(index="group", columns="topic", values="mean"), by_pandas, rtol=1e-5
    )
    np.testing.assert_allclose(themed_run.groups("year")["mean"], themed_run.trends()["mean"])
    assert themed_run.trends("decade")["n"].to_list() == [300] * 3
    assert len(themed_run.words(4)) == 12


def test_export_replaces_nothing_unasked(themed_run, tmp_path):
    (tmp_path / "mine.csv").write_text("mine")
    with pytest.raises(tt.InputError, match="overwrite=True"):
        themed_run.export(tmp_path / "mine.csv")
    assert (tmp_path / "mine.csv").read_text() == "mine"


def test_typical_documents_come_from_their_theme(themed_run):
    themes = {0: range(20, 220), 1: range(220, 300), 2: range(20)}
    assert len(themed_run.typical) == 15
    assert all(row in themes[topic] for topic, row in themed_run.typical.select("topic", "row").rows())


def test_short_documents_and_copies_are_not_typical(themed_texts):
    texts = themed_texts((20, 20, 20))
    corpus = tt.Corpus.from_texts(texts * 2 + ["applea"] * 5, phrases=False)
    rows = tt.Run.of(tt.NMF(k=3).fit(corpus), corpus).typical["row"]
    assert len(set(rows)) == 15
    assert rows.max() < 60


@pytest.mark.parametrize(
    ("text", "options", "terms", "marked"),
    [
        ("TAXES, a tax; no taxi.", {"stem": True, "language": "en"}, ["tax"], ["TAXES", "tax"]),
        (
            "The United Kingdom is united.",
            {"phrase_list": ["united kingdom"]},
            ["united kingdom"],
            ["United Kingdom"],
        ),
        ("政府发布经济政策", {}, ["经济", "政府"], ["政府", "经济"]),
        ("„Größe“ und किसान आंदोलन।", {}, ["größe", "आंदोलन"], ["Größe", "आंदोलन"]),
    ],
)
@pytest.mark.filterwarnings("ignore::topictorch.errors.TopictorchWarning")
def test_words_are_marked_in_the_form_that_the_text_has(text, options, terms, marked):
    encoder = tt.Corpus.from_texts([text], **options).encoder
    pieces = excerpts.marked_excerpt(text, encoder.ids_of(terms), encoder)
    assert ("".join(pieces), pieces[1::2]) == (text, marked)


def test_a_long_document_is_quoted_where_its_words_are():
    text = "filler " * 300 + "tax law and tax " + "filler " * 300
    encoder = tt.Corpus.from_texts([text], language="en", phrases=False).encoder
    pieces = excerpts.marked_excerpt(text, encoder.ids_of(["tax", "law"]), encoder)
    assert pieces[1::2] == ["tax", "law", "tax"]
    assert pieces[0].startswith("…\xa0filler ")
    assert pieces[-1].endswith(" filler\xa0…")


def test_the_slider_follows_sievert_and_shirleys_relevance():
    random = np.random.default_rng(0)
    topics, sizes = random.dirichlet(np.ones(30), 4), random.dirichlet(np.ones(4))
    order = np.argsort(-topics)
    table = candidate_words(topics, {"positive": order}, list(map(str, range(30))), sizes).filter(topic=1)
    found = word_rankings(table["weight"].to_numpy(), table["exclusivity"].to_numpy(), 10)
    for weight, ranking in zip(np.linspace(1, 0, 11), found, strict=True):
        relevance = weight * np.log(topics[1]) + (1 - weight) * np.log(topics[1] / (sizes @ topics))
        assert order[1, ranking].tolist() == np.argsort(-relevance)[:10].tolist()


def with_measures(run, by_topic, sizes):
    return replace(run, measurements=replace(run.measurements, by_topic=by_topic, sizes=sizes))


def test_weak_tiny_and_near_duplicate_topics_are_flagged(themed_run):
    assert themed_run.flags == [[], [], []]
    measured = {"c_npmi": [-0.1, -0.1, None], "c_npmi_document": [0.3, 0.05, None]}
    alike = np.array([[1, 0.1, 0.9], [0.1, 1, 0.2], [0.9, 0.2, 1]])
    run = replace(with_measures(themed_run, measured, [0.6, 0.39, 0.01]), similarity=alike)
    assert run.flags == [["near-duplicate of 2"], ["weak"], ["tiny", "near-duplicate of 0"]]


def test_only_a_topic_that_is_spread_over_the_documents_is_general(themed_run):
    measured = {"c_npmi": [-0.1] * 3, "c_npmi_document": [0.05] * 3}
    largest = with_measures(themed_run, measured, [0.6, 0.2, 0.2])
    assert largest.flags == [["weak"]] * 3
    themes = pl.Series(np.arange(300) % 2 * 0.5 + 0.05)
    rows = largest.rows.with_columns(topic_0=themes, topic_1=0.4, topic_2=0.6 - themes)
    assert replace(largest, rows=rows).flags == [["weak"], ["general", "weak"], ["weak"]]
    assert "general" not in str(replace(largest, rows=rows).with_info(scores="weights").flags)


@pytest.mark.filterwarnings("ignore::topictorch.errors.TopictorchWarning")
@pytest.mark.parametrize("method", [tt.LDA, tt.PLSA])
def test_a_surveys_treated_topic_is_not_general(method, real_data):
    corpus = tt.read(real_data / "gadarian.parquet")
    assert "general" not in str(tt.Run.of(method(k=3).fit(corpus), corpus).flags)


def test_a_factors_size_is_its_part_of_the_variance_explained(themed_texts):
    corpus = tt.Corpus.from_texts(themed_texts((150, 120, 10)), max_df=1)
    model = tt.FactorAnalysis(k=2).fit(corpus)
    explained = model.topic_word.square().sum(1).cpu()
    sizes = tt.Run.of(model, corpus).topics()["size"]
    assert sizes.tolist() == pytest.approx((explained / explained.sum()).tolist(), abs=0.03)
    assert sizes[0] > 2 * sizes[1]


def test_the_map_keeps_themes_apart_and_repeats(themed_run):
    drawn = themed_run.document_map
    distances = np.linalg.norm(drawn.points[:, None] - drawn.points, axis=2) + 1e9 * np.eye(90)
    assert (drawn.leading[distances.argmin(1)] == drawn.leading).mean() > 0.95
    assert len(drawn.trial_divergences) == 3
    np.testing.assert_array_equal(replace(themed_run).document_map.points, drawn.points)


def test_the_maps_gradient_is_that_of_the_divergence_by_its_definition():
    random = np.random.default_rng(0)
    chances = random.random((37, 37)) * (random.random((37, 37)) < 0.2) * (1 - np.eye(37))
    chances = (chances + chances.T) / (2 * chances.sum())
    points = torch.tensor(random.normal(0, 3, (37, 2)), requires_grad=True)
    near = (1 - torch.eye(37)) / (1 + (points[:, None] - points).square().sum(2))
    linked = torch.tensor(chances[chances > 0])
    expected = (linked * (linked / (near / near.sum())[chances > 0]).log()).sum()
    expected.backward()
    divergence, gradient = divergence_and_gradient(points.detach().numpy(), csr_matrix(chances), True)
    assert divergence == pytest.approx(expected.item(), rel=1e-5)
    np.testing.assert_allclose(4 * gradient, points.grad, atol=1e-7)


def test_the_start_with_the_lowest_divergence_is_kept(monkeypatch):
    monkeypatch.setattr(maps, "FINAL_STEPS", 1)
    scores = np.random.default_rng(0).dirichlet(np.ones(8), 80)
    drawn = maps.map_documents(np.arange(80), scores, "shares", starts=5, seed=0)
    assert np.abs(np.array(drawn.trial_divergences) - drawn.divergence).argmin() == np.argmin(
        drawn.trial_divergences
    )


def test_the_methods_paragraph_says_what_this_run_did(themed_run, themed_texts):
    corpus = tt.Corpus.from_texts([*themed_texts(), ""], stem=True, language="en", passage=20, min_df=7)
    other = RunText(tt.Run.of(tt.LSA(k=3, seed=5).fit(corpus), corpus, map_documents=0))
    for said in (
        "301 documents, of which 1 had no word",
        "at least 7 passages",
        "about 20 words",
        "Snowball",
        "seed 5",
    ):
        assert said in other.paragraph
        assert said not in RunText(themed_run).paragraph
    for about, is_cited in ((other, False), (RunText(themed_run), True)):
        technical, works = " ".join(about.technical), about.technical_references
        assert ("t-SNE" in technical) == any("Maaten" in work for work in works) == is_cited


def test_the_paragraph_answers_a_reviewer_and_leaves_the_algorithm_to_an_appendix(themed_run):
    about = RunText(themed_run)
    for detail in ("momentum", "t-SNE", "Hoffman"):
        assert detail in " ".join(about.technical)
        assert detail not in about.paragraph + " ".join(about.references)
    for said in ("latent Dirichlet allocation", "[Say why you chose K = 3", "[Say how you validated"):
        assert said in about.paragraph
    run = replace(themed_run, validated=Validated([], "People agreed.", ["Chang"])).with_info(
        k_reason="It fit."
    )
    about = RunText(run.with_topics({"Fruit": [0, 2]}, hide=[1]))
    for said in ("It fit.", "People agreed.", "merged topics 0 and 2 as “Fruit”", "left 1 topic (1), with 2"):
        assert said in about.paragraph
    assert "you chose" not in about.paragraph
    assert "Chang" in about.references


def test_the_paragraph_claims_only_the_intervals_that_there_are(themed_run):
    run = themed_run.with_options(map_documents=0)
    assert "intervals treat documents as independent" in RunText(run).paragraph
    assert not any("Cameron" in work for work in RunText(run).references)
    by_outlet = RunText(run.clustered_by("outlet"))  # each group is then one cluster, as each year is here
    assert "intervals" not in by_outlet.paragraph
    assert by_outlet.intervals(by_outlet.run.group_table).startswith("There are no intervals")
    by_year = RunText(run.clustered_by("year"))
    assert "intervals by outlet use standard errors clustered by year (Cameron" in by_year.paragraph


def test_the_paragraph_does_not_credit_a_model_with_another_corpus(themed_corpus, themed_texts):
    other = tt.Corpus.from_texts(themed_texts(seed=1), min_df=9, stem=True, language="en")
    about = RunText(tt.Run.of(tt.LSA(k=2).fit(themed_corpus), other, map_documents=0))
    assert "fitted earlier" in about.paragraph
    assert "Snowball" not in about.paragraph
    assert "Kept" not in dict(about.documents)


@pytest.mark.filterwarnings("ignore::topictorch.errors.TopictorchWarning")
def test_the_paragraph_names_the_segmenter_and_sorts_its_references(themed_run):
    corpus = tt.Corpus.from_texts(["政府发布经济政策", "经济政策", "政府"], min_length=3)
    about = RunText(tt.Run.of(tt.LSA(k=1).fit(corpus), corpus))
    for said in ("jieba", "under 3 letters", "most positive words"):
        assert said in about.paragraph
        assert said not in RunText(themed_run).paragraph
    about = RunText(replace(about.run, validated=Validated([], "", ["Rose", "Rob"])))
    assert [work[:3] for work in about.references if work[0] == "R"] == ["Rob", "Röd", "Ros"]


def test_notebooks_show_runs_and_models_as_escaped_tables(themed_run):
    assert "&lt;script&gt;" in themed_run.with_labels({1: "<script>"})._repr_html_()
    corpus = tt.Corpus.from_tokens([["<b>", "x"], ["x", "y"], ["y", "<b>", "z"]])
    shown = tt.PCA(k=1).fit(corpus)._repr_html_()
    assert "&lt;b&gt;" in shown
    assert "negative words" in shown


@pytest.mark.parametrize("k", [3, 4, 12])
def test_topics_with_nothing_in_common_are_spread_out(k):
    points = maps.map_topics(np.eye(k), seed=0)
    assert (np.linalg.norm(points[:, None] - points, axis=2) + np.eye(k)).min() > 0.05


def test_similar_topics_lie_close_on_their_map():
    family = np.arange(12) % 3
    points = maps.map_topics(0.6 * np.equal.outer(family, family) + 0.4 * np.eye(12), seed=0)
    nearest = (np.linalg.norm(points[:, None] - points, axis=2) + 9 * np.eye(12)).argmin(1)
    assert family[nearest].tolist() == family.tolist()
