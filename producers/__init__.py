"""What puts examples on a topic: file readers, the generator, named datasets and replay."""
