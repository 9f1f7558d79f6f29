"""What LDA and HDP share, beside the update in lda.py: their start, their batches and their scores."""
