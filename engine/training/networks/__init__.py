"""The networks. Each maps [batch, channel, z, y, x] to logits, and is built from the plan alone."""
