"""From a frame to its UDP or TCP payload: links, IP, fragments, duplicates and streams."""
