"""What is committed as proof: goldens and recordings, and the pins that tie them to a request."""
