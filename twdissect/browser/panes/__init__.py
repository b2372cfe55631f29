"""The parts of the window. Each draws only the lines that are on the screen."""
