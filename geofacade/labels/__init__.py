"""Labels as users have them, on maps and on pictures, and scores against them."""
