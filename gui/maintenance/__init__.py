"""Dialogs for a project's integrity, its disk space and the installation, and the handling of faults."""
