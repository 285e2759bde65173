from .app import run as run
