"""Shows each fault to a policy or a program."""
