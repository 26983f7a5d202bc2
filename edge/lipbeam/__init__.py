"""Keep the voice of the person on camera."""
