"""What a person at the screen does: take frames from the queue, and save labels."""
