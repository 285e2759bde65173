"""The desktop application: the main window, and one package for each screen."""
