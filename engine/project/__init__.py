"""Cases and their mask versions."""
