"""What a user brings of a mod or fork: `--load` files, and the folders of `--headers`."""
