"""The questions of the Mend tab. Each fits a rule on validation, and shows a saved one on test."""
