"""The private parts of the adapter for Django REST framework."""
