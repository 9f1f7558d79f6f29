"""Where many fits run: in this process, or on Ray's workers."""
