"""SQLite for what cannot be rebuilt, zarr for what can."""
