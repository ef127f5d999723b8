"""Decoding and encoding external file formats: images, annotations and ROS messages."""
