"""Embeddings from pretrained networks."""
