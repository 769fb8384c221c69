"""What a program under test loads at start, so that its connections come to us."""
