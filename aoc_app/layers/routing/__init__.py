"""Routing algorithms: how parents find their children."""
