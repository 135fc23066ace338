"""What everything shares: errors, records, the clock, arithmetic and safe writing."""
