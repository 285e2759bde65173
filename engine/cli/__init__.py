"""Arguments in, text or JSON out. Commands import the engine lazily, to start fast."""
