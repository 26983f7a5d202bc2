"""Face tracking and the features of the mouth."""
