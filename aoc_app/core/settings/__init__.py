"""What can be chosen about data, a model and its training. A run records all of it."""
