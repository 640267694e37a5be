"""A dataset's labels and images, in any format, as a folder or as a streamed zip."""
