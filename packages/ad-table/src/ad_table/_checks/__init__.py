"""One file for each kind of evidence. ``base`` has the contract, and ``registry`` the list."""
