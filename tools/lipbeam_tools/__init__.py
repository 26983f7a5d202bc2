"""Desktop tools for lipbeam: the demo, training and measurement."""
