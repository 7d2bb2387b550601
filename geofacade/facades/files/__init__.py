"""From the files of thermal cameras and their software to temperatures, or else to relative values."""
