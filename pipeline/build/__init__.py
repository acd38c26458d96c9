"""From a fork to a wheel."""
