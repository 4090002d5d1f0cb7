"""Users' own data: read from a folder, a zip, a table or an .npz, and kept as a stored dataset."""
