"""Show a project in napari."""
