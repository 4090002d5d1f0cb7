"""The train command as a detached process. A job is an unfinished run, with marker files."""
