"""Everything that touches files, sockets, databases or GitHub."""
