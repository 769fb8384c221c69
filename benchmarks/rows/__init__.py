"""Each row is a function that takes the Bench and yields lines of the table."""
