"""From a full frame to its enhanced form: shrink, network, fit, smooth over time, apply."""
