"""The speed of training and of the tools."""
