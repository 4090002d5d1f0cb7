"""Commands that score a run, and predict with it."""
