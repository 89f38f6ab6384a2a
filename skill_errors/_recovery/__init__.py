"""Time limits, failed calls, and the rules for repeating them."""
