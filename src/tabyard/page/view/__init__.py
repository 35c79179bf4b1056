"""Shows a browser's tabs to people, and takes their input."""
