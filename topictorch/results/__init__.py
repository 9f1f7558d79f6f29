"""What a run or a study holds, and its folder."""
