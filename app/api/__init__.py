"""The HTTP interface: schemas, routes, and who may call them."""
