"""Running programs over a whole log: users in lanes, and blocks of users on threads."""
