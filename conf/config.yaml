defaults:
  - method: lda
  - data/default  # under every choice of data, so that a user's own file need hold only what differs
  - data: default
  - report/default
  - report: default
  - study/default
  - study: default
  - effects: default
  - validate: default
  - engine: local
  - _self_

task: fit  # what to do
k: 20  # the number of topics
seed: 0  # the same seed gives the same results on one device
out: null  # the folder for the results; null is a fresh one under runs/
overwrite: false  # replace an earlier run in out; files that you added or edited are kept
run: null  # the finished run that a task works on, such as task=report or task=effects
export: []  # also write the scores (xlsx, dta; csv for a large archive), figures (png, pdf, svg), topic table (tex, docx) or a replication archive (zip)
holdout: 0  # a share of the documents to leave out of the fit and measure it on, such as 0.1
reference: null  # another corpus to measure coherence on; null is the corpus that was fitted
reference_text: null  # its column of text; null is the same as the corpus's
checkpoints: runs/checkpoints  # where a long fit is saved, so that the same command resumes it; null for none
checkpoint_minutes: 5  # between checkpoints; a shorter fit writes none
device: auto  # auto, cpu, cuda or cuda:N
threads: null  # CPU threads; null is one for each core
kernels: auto  # auto, numba, triton or torch
