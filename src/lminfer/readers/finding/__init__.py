"""Finding the table among rows of cells, whichever format gave them."""
