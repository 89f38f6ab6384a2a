"""What reaches into a framework, in a folder with that framework's name."""
