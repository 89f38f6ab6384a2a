"""A provider's limits on its own work: `deadline` and `upstream`."""
