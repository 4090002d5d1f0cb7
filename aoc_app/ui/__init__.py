"""The Streamlit side: the selection that pages share, cached loaders, and widgets."""
