"""A whole log at once, from columns to coded arrays."""
