"""Running a user's script inside a task: its command, surroundings, pipes and stderr."""
