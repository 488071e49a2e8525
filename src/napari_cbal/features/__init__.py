"""Pixels to one vector per region or nucleus."""
