"""What every screen uses: theme, widgets, background tasks and the workspace."""
