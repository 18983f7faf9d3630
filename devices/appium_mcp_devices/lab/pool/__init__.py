"""Who gets which device: leases and the queue."""
