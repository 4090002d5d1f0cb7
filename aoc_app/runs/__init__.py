"""The run folder: its record, weights and history, and how runs are found."""
