"""Each method's fit in sentences for a paper. citations.py has the works that they cite."""

from typing import Any

_MOST_TOPICS = 50  # in a notebook
_LONGEST_KEYWORDS = 400  # characters; of longer lists, a paragraph gives only the names
_TOPIC_READINGS = {
    "clusters": (
        "Departing from the usual reading of the raw weights, the documents' vectors were whitened and "
        "clustered by direction, with a weighted spherical k-means. Scores are projections on those "
        "directions. Topics are the word weights along them, centred and multiplied by the fourth root of "
        "each word's frequency."
    ),
    "varimax": (
        "Departing from the usual reading of the raw weights, topics are the word weights, centred, "
        "multiplied by the square root of each word's frequency and rotated by varimax. Scores are the "
        "documents' centred vectors under the same rotation."
    ),
    "raw": "Topics are the raw word weights, and scores are the documents' centred vectors.",
}


def generic(model: Any) -> str:
    settings = ", ".join(f"{name}={value}" for name, value in vars(model.options).items())
    return f"We fitted {type(model).__name__} with {model.k} topics ({settings})."


def steering(model: Any) -> str:
    """What follows a method's own description, if some of its topics were given."""
    text, topics = "", model.keyword_topics
    if earlier := model.summary.get("earlier_topics"):
        added = f", and {model.k - earlier} {'was' if model.k - earlier == 1 else 'were'} added"
        text += (
            f" The {earlier} topics of the earlier model were carried over to the new vocabulary, kept their "
            f"numbers and were free to change{added * (model.k > earlier)}."
        )
    if topics:
        lists = "; ".join(f"{name}: {', '.join(words)}" for name, words in model.options.keywords.items())
        shown = lists if len(lists) <= _LONGEST_KEYWORDS else ", ".join(each.name for each in topics)
        absent = sum(len(each.absent) for each in topics)
        text += (
            f" Of the {model.k} topics, {len(topics)} {'was' if len(topics) == 1 else 'were'} guided by "
            f"keywords ({shown}){f', of which {absent} did not occur' * bool(absent)}. {model.keyword_rule} "
            "A topic's own keywords were left out of its coherence."
        )
    return text


def topic_table(model: Any) -> str:
    """As HTML for a notebook. Its classes keep MathJax from taking dollar signs for a formula."""
    import pandas as pd

    columns: dict[str, Any] = {
        "words" if len(model.poles) == 1 else f"{pole} words": map(", ".join, model.top_words(10, pole))
        for pole in model.poles
    }
    if labels := model.labels:
        columns = {"label": (labels.get(topic, "") for topic in range(model.k))} | columns
    with pd.option_context("display.max_colwidth", None):
        table = pd.DataFrame(columns).rename_axis(columns="topic")
        table = table.to_html(max_rows=_MOST_TOPICS, classes="tex2jax_ignore mathjax_ignore")
    return f"<b>{type(model).__name__}: {model.k:,} topics over {len(model.vocabulary):,} words</b>{table}"


def lda(model: Any) -> str:
    options, passes, converged = model.options, model.summary["passes"], model.summary["converged"]
    inference = {
        "leave_out": "a form of zero-order collapsed variational inference (Asuncion et al., 2009) in "
        "which a token's own share is recomputed and left out of its document's counts, but not of the "
        "topics' counts",
        "collapsed": "an approximation to zero-order collapsed variational inference (Asuncion et al., "
        "2009). A token is left out of its document's counts, and that document's uses of the word are left "
        "out of the topics' counts. The published method stores each token's shares of the topics; here "
        "they are estimated by a heuristic formula of topictorch's own",
        "textbook": "mean-field variational inference",
    }[model.update_rule]
    pace = f"with momentum of up to {model.momentum:g}" if model.momentum else "without momentum"
    # The last pass sees every document, unless the Trainer ended the fit before it.
    growth = " until it held every document" if converged or passes == options.passes else " in stages"
    schedule = {
        "growing": "Unlike online LDA (Hoffman et al., 2010), the topics were updated once a pass, "
        f"{pace}, on a random sample that, for a large corpus, grew{growth}.",
        "batch": f"The topics were updated once a pass (the batch form of Hoffman et al., 2010), {pace}.",
        "online": "The topics were updated online (Hoffman et al., 2010), with step size "
        f"({options.tau:g} + t)^-{options.kappa:g}.",
    }[options.mode]
    prior = {
        "auto": "an asymmetric document-topic prior was learned, its sum held at 1 but for a larger "
        "share for one topic of general words",
        "learned": f"an asymmetric document-topic prior was learned, of sum {model.alpha.sum():.3g}",
    }.get(options.alpha, f"the document-topic prior was fixed at {options.alpha} for each topic")
    if options.alpha == "auto" and _given(model):
        prior = "an asymmetric document-topic prior was learned, its sum held at 1"
    usual = "a non-negative factorisation" if options.start == "nmf" else "random topics"
    start = _given(model, usual) or usual
    if model.summary.get("started_from_clusters"):
        start += " based on k-means clusters of the documents"
    scoring = f" {_calibration(model.alpha)}" if options.alpha == "auto" else ""
    ending = "converged in" if converged else "was stopped, before it had converged, after"
    return (
        f"We fitted latent Dirichlet allocation (Blei et al., 2003) with {model.k} topics by {inference}. "
        f"{schedule} The topic-word prior was {options.eta:g}, and {prior}. "
        f"The fit started from {start} (seed {model.seed}), and {ending} {passes} "
        f"{'pass' if passes == 1 else 'passes'}.{scoring}"
    )


def hdp(model: Any) -> str:
    options = model.options
    ending = (
        f"Its remaining {model.k} topics were then refined on every document."
        if model.summary["converged"]
        else f"This procedure was stopped unfinished in pass {model.summary['passes']}, so the {model.k} "
        "topics that it then had may not be the number that it would have chosen."
    )
    until = (
        "doubling made document completion worse, when the fit before was kept"
        if model.summary.get("stepped_back")
        else "a fit had topics to spare or reached the truncation"
    )
    return (
        "We fitted a hierarchical Dirichlet process (Teh et al., 2006) with stick-breaking weights "
        f"truncated at {options.truncation} topics, concentrations {options.alpha:g} (documents) and "
        f"{options.gamma:g} (corpus), and a topic-word prior of {model.summary['eta']:g}, by a form of "
        "zero-order collapsed variational inference (Asuncion et al., 2009) in batch mode. To find the "
        f"number of topics, fits of doubling size were made to at most {options.sample:,} documents, "
        f"each started from a non-negative factorisation (seed {model.seed}). Unused topics were pruned, "
        "and pairs merged where that raised a variational bound (after Bryant & Sudderth, 2012, but "
        f"without split moves), until {until}. "
        f"{ending} {_calibration(model.alpha)}"
    )


def lsa(model: Any) -> str:
    return (
        f"Latent semantic analysis (Deerwester et al., 1990) with {model.k} components was applied to "
        f"{_matrix(model)}. {_svd(model)} Document scores are projections on the "
        "components; they are signed, and are not proportions."
    )


def pca(model: Any) -> str:
    return (
        f"Principal component analysis (Hotelling, 1933) with {model.k} components was applied to "
        f"{_matrix(model)}, with each word centred but not standardised. {_svd(model)} "
        "Document scores are projections on the unrotated components; they are signed, and are not "
        "proportions. Likelihoods are those of probabilistic PCA (Tipping & Bishop, 1999)."
    )


def fa(model: Any) -> str:
    matrix, options = _matrix(model), model.options
    rule = (
        f"{model.STEPS} steps changed the log-likelihood by under {options.tolerance:g} of the factors' gain"
    )
    return (
        f"Maximum-likelihood factor analysis with {model.k} factors was applied to {matrix}. It was "
        "fitted by EM (Rubin & Thayer, 1982) with parameter expansion (Liu et al., 1998) and "
        f"extrapolated loadings, from a randomised principal component solution (seed {model.seed}). "
        f"{_ending(model, rule, model.STEPS)} Each word's unique variance was kept at or above "
        f"{model.OWN_FLOOR:g} of its own variance and {options.noise_floor:g} of the average word's; this "
        f"bound was reached by {model.summary['floored_words']:,} of {len(model.noise):,} words. The "
        "unstandardised loadings were rotated by varimax (Kaiser, 1958) without Kaiser normalisation. "
        "Document scores are regression factor scores; they are signed, and are not proportions."
    )


def nmf(model: Any) -> str:
    matrix, loss = _matrix(model), "squared error (the Frobenius norm)"
    start = f"from the NNDSVDa start (Boutsidis & Gallopoulos, 2008) of a randomised SVD (seed {model.seed})."
    if given := _given(model):
        start = f"from {given} (seed {model.seed})."
    if model.divergent:
        loss, algorithm = "Kullback-Leibler divergence", _divergence(model)
    elif model.options.accelerate:
        algorithm = (
            "In place of Lee and Seung's multiplicative updates it used hierarchical alternating least "
            "squares (Cichocki & Phan, 2009), with the topics extrapolated between steps (after Ang & "
            f"Gillis, 2019), {start}"
        )
    else:
        algorithm = f"It used Lee and Seung's multiplicative updates, {start}"
    return (
        f"Non-negative matrix factorisation (Lee & Seung, 2001) with {model.k} topics was applied to "
        f"{matrix}, minimising {loss}. {algorithm} {_descent_ending(model)} Each topic was scaled to sum "
        "to 1, and document scores were refitted to the final topics; they are weights, not proportions."
    )


def plsa(model: Any) -> str:
    return (
        f"Probabilistic latent semantic analysis (Hofmann, 1999) with {model.k} topics was fitted to "
        f"{_matrix(model)} by maximum likelihood, without Hofmann's tempering, as the "
        "equivalent non-negative factorisation under Kullback-Leibler divergence. "
        f"{_divergence(model)} {_descent_ending(model)} Each document's "
        "topic proportions were then estimated by EM with the topics fixed."
    )


def docnade(model: Any) -> str:
    tree = {
        "huffman": "a Huffman tree of the word counts, where the original has a random balanced tree",
        "balanced": "a random balanced tree",
    }[model.options.tree]
    training = _training(model)
    cut = f" Unlike in the original, a pass read at most {model.tokens_read:,} tokens of any document."
    cut = cut if model.options.longest else ""
    return (
        f"We fitted DocNADE (Larochelle & Lauly, 2012) with {model.k} sigmoid hidden units to word "
        f"counts, reading each document in a new random order in every pass.{cut} "
        f"Its hierarchical softmax used {tree}. A document's vector is its hidden units after its last "
        f"word. {training}"
    )


def nvdm(model: Any) -> str:
    training, options = _training(model), model.options
    warmup = f", reached linearly over {options.kl_warmup:g} passes" if options.kl_warmup else ""
    turns = f" Decoder and encoder took turns of {options.alternate} passes." if options.alternate else ""
    power, sample = options.length_power, options.softmax_sample
    departures = [
        (
            options.inputs == "scaled",
            "the encoder read log counts scaled by document length, and the length",
        ),
        (
            options.encoder_prior,
            f"the encoder's word weights had prior precision {options.encoder_prior:g}",
        ),
        (
            model.head_pace < 1,
            f"the encoder's output layer learned at {model.head_pace:.2g} times the rate",
        ),
        (power < 1, f"documents counted as their length to the power {power:g}"),
        (sample, f"training estimated the softmax from a batch's own words and up to {sample} others"),
        (not options.alternate, "encoder and decoder were updated together"),
        (model.summary["mixed_precision"], "the decoder multiplied in bfloat16 in training"),
    ]
    departed = "; ".join(phrase for applies, phrase in departures if applies)
    return (
        f"We fitted the neural variational document model (Miao et al., 2016) with {model.k} "
        f"latent dimensions to word counts. The encoder had one layer of {len(model.heads)} tanh units, "
        f"and the KL term had weight {options.kl_weight:g}{warmup}.{turns} "
        + (f"Unlike in the original, {departed}. " if departed else "")
        + f"A document's vector is its posterior mean. {training}"
    )


def _given(model: Any, usual: str = "a short least-squares NMF") -> str:
    """Where a steered fit started, or nothing. Its free topics are taken from the `usual` start."""
    earlier = model.summary.get("earlier_topics", 0)
    by_keywords = sum(each.topic >= earlier for each in model.keyword_topics)
    given = ["the topics of an earlier model"] * bool(earlier)
    given += ["the words of the documents that hold each topic's keywords"] * bool(by_keywords)
    free = f" and, for the free topics, {usual}" * (0 < earlier + by_keywords < model.k)
    return " and ".join(given) + free


def _matrix(model: Any) -> str:
    if model.weighting == "count":
        return "the document-word matrix of raw counts"
    rows = "with each document scaled to unit length" if model.unit_rows else "without length normalisation"
    return f"the document-word matrix of tf-idf weights (count times the natural log of N/df, {rows})"


def _samples(model: Any) -> str:
    sizes = " and then ".join(f"{size:,}" for size in model.summary.get("samples", ()))
    return sizes and f"Its topics were first fitted to {sizes} of the documents, drawn at random. "


def _ending(model: Any, rule: str, steps_a_pass: int) -> str:
    steps = len(model.history) * steps_a_pass
    on_all = " on all the documents" if "samples" in model.summary else ""
    if model.summary["converged"]:
        return f"{_samples(model)}It stopped after {steps} steps{on_all}, when {rule}."
    limit = f"the limit of {steps} steps{on_all}"
    return f"{_samples(model)}It was stopped at {limit}, before it had converged."


def _svd(model: Any) -> str:
    ending = (
        f"until the estimated relative error of every singular value was under {model.options.tolerance:g}"
        if model.summary["converged"]
        else "up to a limit at which the singular values were still rising"
    )
    return (
        f"The leading {model.summary['svd_rank']} singular vectors were computed by a randomised block "
        f"Lanczos (block Krylov) method (Musco & Musco, 2015; seed {model.seed}), whose subspace was "
        f"enlarged {ending}. Each component was signed so that its largest word weight is positive."
    )


def _divergence(model: Any) -> str:
    extrapolation = ", each extrapolated along its last change" if model.options.accelerate else ""
    start = _given(model) or (
        f"{model.START_STEPS} steps of least-squares NMF of the tf-idf matrix, itself started by NNDSVDa "
        "(Boutsidis & Gallopoulos, 2008), mixed equally with noise"
    )
    return (
        f"The two factors took turns at multiplicative updates (Lee & Seung, 2001){extrapolation}. They "
        f"started from {start} (seed {model.seed})."
    )


def _descent_ending(model: Any) -> str:
    steps, tolerance, floor = model.stopping_rule
    limit = f"{tolerance * floor:g}" if model.summary["loss"] < floor else f"{tolerance:g} of itself"
    return _ending(model, f"{steps} steps changed the loss by under {limit}", steps)


def _training(model: Any) -> str:
    options, summary = model.options, model.summary
    start = "the principal components of tf-idf" if options.start == "svd" else "random values"
    prior = f" under a normal prior of precision {options.prior:g}" if options.prior else ""
    held = summary["validation_documents"]
    watched = f"{held:,} documents set aside for validation" if held else "the training documents"
    decay = options.rate_decay
    slowing = f" The rate was multiplied by {decay:g} whenever that loss stalled." if decay < 1 else ""
    departs = options.start == "svd" or options.prior or decay < 1
    ours = " This training recipe is topictorch's, not the original's." if departs else ""
    ending = "stopped early" if summary["converged"] else "reached its limit"
    share = summary.get("share_read", 1)
    partly = f", having read about {min(share, 0.99):.0%} of the training documents" if share < 1 else ""
    return (
        f"Word weights started from {start} and were trained{prior} by Adam (Kingma & Ba, 2015), "
        f"applied only to the weights that a batch touches, with learning rate {model.learning_rate:.3g}"
        f", batches of up to {summary['batch_size']:,} documents and seed {model.seed}. We kept the "
        f"weights with the lowest loss on {watched}.{slowing} Training {ending} in pass "
        f"{summary['passes']}{partly}.{ours} {_TOPIC_READINGS[options.topics]}"
    )


def _calibration(alpha: Any) -> str:
    return (
        "Documents were scored with a prior in proportion to the topics' sizes, whose sum of "
        f"{alpha.sum():.3g} best predicted half of a document from its other half."
    )
