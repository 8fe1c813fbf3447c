"""Plants faults in the monitor's programs, and checks that each one breaks a proof."""
