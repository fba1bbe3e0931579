"""What host code may ask of a GPU, and the CPU in its place."""
