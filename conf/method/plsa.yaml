_target_: topictorch.methods.plsa.PLSA
accelerate: true  # false gives plain EM updates, without extrapolation
start: null  # an earlier run, whose topics go on under their numbers and labels
keywords: null  # a CSV file with the columns topic and keyword; these topics come first, and k counts them
passes: 50  # at most, of 10 steps each; of 5 on a large corpus, which starts on a sample
tolerance: 1.0e-3  # stop when 10 steps would change the KL divergence by less than this share of it
