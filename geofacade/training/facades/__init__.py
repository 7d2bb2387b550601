"""The recipes for the networks of `facade`, and the pictures that they learn from."""
