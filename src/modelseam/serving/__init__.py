"""A local server that answers from the goldens, on every API, and misbehaves on request."""
