"""The GeoPackage: its schema and styles, and reruns that keep people's work."""
