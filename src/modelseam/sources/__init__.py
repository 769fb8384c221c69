"""What a repository's own files say."""
