"""Writing files and folders all or nothing, and knowing them again."""
