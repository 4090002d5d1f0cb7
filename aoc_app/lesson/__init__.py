"""The course: its words, scenes and networks, and the web page that runs them."""
