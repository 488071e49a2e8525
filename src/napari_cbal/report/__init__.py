"""Draw finished results. Computes no statistics."""
