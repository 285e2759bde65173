"""Everything that is not the window. Never imports Qt."""
