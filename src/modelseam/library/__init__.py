"""The contract at run time."""
