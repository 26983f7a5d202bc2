"""The live speakerphone: a supervisor, and a process for each part that can fail by itself."""
