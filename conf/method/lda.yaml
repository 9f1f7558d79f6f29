_target_: topictorch.methods.lda.LDA
alpha: auto        # document-topic prior. auto: learned, summing to 1; learned: its sum too; a number: fixed, each topic
eta: 0.02          # topic-word prior
update: auto       # auto: leave_out, or collapsed from 30 topics, or that of the run in start; textbook: the mean-field update of Hoffman, Blei and Bach
mode: growing      # growing: on a sample that grows to the whole corpus; online: on small batches; batch: on everything
start: nmf         # or random; or an earlier run, whose topics go on under their numbers and labels
keywords: null     # a CSV file with the columns topic and keyword; these topics come first, and k counts them
passes: 300        # at most
tolerance: 0.0007  # stop when a pass gains less log-likelihood per token; 0 runs every pass
momentum: 0.8      # growing and batch modes; 0 turns it off, as keywords do
rounds: null       # of the fold-in at each visit to a document, at most. null: 20 if online or textbook, otherwise 1
batch_size: null   # online mode. null: a sixteenth of the documents, from 256 to 4,096
tau: 10.0          # online mode: the step size is (tau + updates) ** -kappa
kappa: 0.7         # online mode: how fast the step size falls
