"""Read and write media files."""
