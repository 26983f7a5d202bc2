"""Sound cards, cameras, lights and the USB host."""
