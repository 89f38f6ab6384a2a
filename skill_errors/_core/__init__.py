"""The errors, and every decision about how they are sent. Imports no framework."""
