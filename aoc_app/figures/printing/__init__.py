"""Figures for a paper: vector files, a column wide, which need no browser."""
