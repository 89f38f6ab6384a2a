"""The parts of the adapters that reach into a framework."""
