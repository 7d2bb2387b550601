"""The panel: survey, review, walls and engine."""
