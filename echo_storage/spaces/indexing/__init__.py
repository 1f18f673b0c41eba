"""What lets a search leave files unread. All of it is derived, and lies on this host's disk."""
