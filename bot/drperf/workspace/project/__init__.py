"""What a checkout holds, read from its files without running any of them."""
