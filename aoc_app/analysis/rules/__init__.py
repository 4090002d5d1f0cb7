"""Rules that screen for a group of classes, or that say when they are unsure."""
