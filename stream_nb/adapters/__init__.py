"""The models behind other libraries' interfaces. Each module needs the extra of its name."""
