"""The private parts of the adapter for Django Ninja."""
