"""Turn arguments into project calls."""
