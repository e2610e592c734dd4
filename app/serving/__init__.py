"""The models that a worker holds: loading, swapping, running and watching them."""
