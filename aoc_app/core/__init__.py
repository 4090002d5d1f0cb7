"""Types, errors and paths that every other part shares. Importing them does not load torch."""
