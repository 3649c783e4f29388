"""All that the worker knows of `torch.compile`. It never imports torch itself."""
