"""What a journal asks of a run: its topic table in LaTeX and Word, and a replication archive."""
