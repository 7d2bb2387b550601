"""The only tile loop: read, run, decode, stitch."""
