"""The blind audit's sample, and the estimates from it."""
