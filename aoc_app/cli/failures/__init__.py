"""Commands that find why a class fails, and mend it."""
