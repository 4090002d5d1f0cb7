"""The building blocks of the models, one idea a file."""
