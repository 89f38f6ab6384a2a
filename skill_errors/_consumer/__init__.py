"""What a consumer does about a failure."""
