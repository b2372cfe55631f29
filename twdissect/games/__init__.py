"""One folder for each game. Nothing outside of it knows that game's protocol."""
