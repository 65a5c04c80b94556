"""What `check` finds about each assumption, from one or two passes over the residuals."""
