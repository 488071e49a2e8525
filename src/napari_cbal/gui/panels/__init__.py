"""The parts of the dock widget, one job each."""
