"""Simulated runs of the loop, for the experiments of Doyle et al. 2011."""
