"""Running a trained model: logits, scores and traces."""
