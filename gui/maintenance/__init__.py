"""Dialogs for damage, disk space and the installation."""
