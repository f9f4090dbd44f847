"""What the terminal and the dashboard show, computed from a run's state. Whatever displays the text must escape it."""
