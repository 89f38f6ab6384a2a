"""Reading the responses and exceptions of HTTP clients and SDKs, without importing any."""
