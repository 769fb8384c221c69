"""Live samples, and what they mean together."""
