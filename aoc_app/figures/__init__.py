"""Arrays in, figures out: Plotly for charts, and SVG pictures for images and diagrams."""
