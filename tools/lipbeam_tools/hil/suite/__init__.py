"""The hardware tests. `lipbeam-tools hil` runs them."""
