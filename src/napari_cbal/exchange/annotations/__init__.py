"""Outlines from QuPath, ASAP, Aperio and napari, and the regions that they cover."""
