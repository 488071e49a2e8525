"""Texture and colour measures on batches of regions."""
