"""What the window shows and does, without Qt or napari. Use it on the main thread only."""
