"""OpenAI chat completions, and the many servers that imitate it."""
