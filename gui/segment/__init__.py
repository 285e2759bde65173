"""Segmenting new scans."""
