"""Twdissect inside Wireshark: a thin Lua plugin, and the child process that it asks about each frame.

`fields` lists what Wireshark can filter on, and `plugin` writes that into `twdissect.lua`. In the child,
`channel` takes the plugin's requests, `session` dissects their frames, and `rows` writes the answers.
"""
