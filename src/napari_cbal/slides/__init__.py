"""Files to calibrated, lazy pixels and tissue masks."""
