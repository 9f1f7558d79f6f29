_target_: topictorch.methods.nmf.NMF
weighting: tfidf  # or count, for raw counts
norm: l2  # scales each document's tf-idf to length 1; with none, long documents take over topics
loss: frobenius  # squared error; or kl, for Kullback-Leibler divergence
accelerate: true  # false gives Lee and Seung's plain multiplicative updates
start: null  # an earlier run, whose topics go on under their numbers and labels
keywords: null  # a CSV file with the columns topic and keyword; these topics come first, and k counts them
passes: 50  # at most, of 10 steps each; of 5 on a large corpus, which starts on a sample
tolerance: 1.0e-4  # stop when 10 steps would change the squared error by less than this share of it
kl_tolerance: 1.0e-3  # the same, with loss=kl
