methods: [lsa, pca, fa, nmf, lda, docnade, nvdm, hdp]  # to compare; plsa can be added
k: null  # the numbers of topics to try, such as [10,20,50]; null fits a grid to the corpus's size
keywords: null  # a CSV file of topic and keyword; the study then chooses how many free topics to add, for LDA and NMF
codes: null  # a column of categories that people gave the documents; agreement with them then decides
folds: 3  # of the cross-validation
seeds: 1  # how many seeds to fit with, counting up from seed=; or a list of them
sample: auto  # search on this many documents, or this share; null is all; auto samples a large corpus on CPU
spectrum: null  # the singular values of LSA and PCA in which to find the elbow; null is the largest k
truncation: null  # the most topics that HDP may use; null is its own default
as_published: false  # fit with the settings of Fu et al. (2020), in place of our faster and better ones
options: {}  # for the methods, as in study.options.lda.eta=0.05
alpha: null  # with study=priors: LDA's document-topic priors to try
eta: null  # with study=priors: its topic-word priors

# What as_published=true changes. 1/k is one over the number of topics.
published:
  lsa: {norm: none}
  pca: {norm: none}
  fa: {norm: none}
  nmf: {norm: none, accelerate: false}
  plsa: {accelerate: false}
  lda: {update: textbook, mode: online, start: random, alpha: 1/k}
  docnade: {start: random, topics: raw, tree: balanced, prior: 0, rate_decay: 1}
  nvdm:
    start: random
    topics: raw
    inputs: counts
    hidden: 500
    prior: 0
    encoder_prior: 0
    rate_decay: 1
    head_pace: 1
    length_power: 1
    softmax_sample: null
    learning_rate: 5.0e-5
    batch_size: 64
    alternate: 10
    passes: 1000
