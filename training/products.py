from nextclick.catalogue import Product

__all__ = ["Product"]
