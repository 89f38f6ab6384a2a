"""Which of a caller's values may be shown, and how the others are removed from a message.

A value is *secret* if its name or its type says so. Any other value is shown only if it is
*plain*, which means that it is short and holds nothing with the form of a credential.
"""
