"""An analysis of effects: its page, figures, tables and text."""
