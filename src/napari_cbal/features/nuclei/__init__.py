"""Size, shape, density and chromatin texture of nuclei."""
