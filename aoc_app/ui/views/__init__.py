"""The parts that pages are made of. Each picks, loads and draws one thing."""
