"""Reading the catalogue's text with a frozen, pretrained encoder."""
