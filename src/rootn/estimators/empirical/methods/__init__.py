"""What an empirical likelihood ratio is compared with: each calibration is an interval method."""
