"""Servers on loopback, and the two ways of loading them: flat out, and at a set rate."""
