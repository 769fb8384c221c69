"""Bad replies, given on purpose."""
