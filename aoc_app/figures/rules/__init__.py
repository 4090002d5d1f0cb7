"""Pictures of decision rules."""
