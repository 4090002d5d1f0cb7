"""Training: losses, one step, and the loop over epochs."""
