"""A device made of software: the service on a virtual sound card, behind a real sshd on loopback."""
