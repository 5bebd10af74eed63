"""Optional features, chosen by the `extras` answer."""
