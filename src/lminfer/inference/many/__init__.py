"""Any procedure, asked of many models."""
