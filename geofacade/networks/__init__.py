"""Model files and the runtimes that run them. Nothing here knows a map."""
