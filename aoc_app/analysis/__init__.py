"""Questions put to a model or its predictions. Each is a plain function of arrays or traces."""
