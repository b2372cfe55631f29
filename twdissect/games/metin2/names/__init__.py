"""What --names does: `files` reads a server's names of items, monsters and maps, and `fields` shows them."""
