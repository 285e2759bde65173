"""Outlines from clicks, scribbles and boxes, with a pretrained network or without one."""
