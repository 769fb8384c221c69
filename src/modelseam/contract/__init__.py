"""The files that people write: the contract, its prompts and the policy."""
