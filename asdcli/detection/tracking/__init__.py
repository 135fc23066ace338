"""Shots, and where each face and body is within them."""
