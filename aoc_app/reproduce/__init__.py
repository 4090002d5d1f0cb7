"""The paper's tables: what it reports, what to run, and what was measured."""
