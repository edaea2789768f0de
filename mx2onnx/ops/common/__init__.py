"""What several operator families share. A family imports from here, and never from another."""
