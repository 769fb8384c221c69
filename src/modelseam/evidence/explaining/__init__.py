"""Says why no exchange answers a request."""
