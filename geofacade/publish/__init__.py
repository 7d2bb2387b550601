"""What readers get from a GeoPackage: the web map, the report, the changes between surveys, and exports."""
