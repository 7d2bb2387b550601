"""What each kind of network should give for its chips, and how far it is from that."""
