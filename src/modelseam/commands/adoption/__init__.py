"""For `init`: finds the prompt files that a repository already has, and describes them for the contract."""
