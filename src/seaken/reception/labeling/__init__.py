"""Reception labels: which cells a station received in each hour."""
