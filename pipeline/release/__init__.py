"""From tested wheels to what users install."""
