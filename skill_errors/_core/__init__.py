"""The errors, and every decision about how they leave. Imports no framework."""
