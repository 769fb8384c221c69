"""Any JSON endpoint: the contract says what to send and where the answer is."""
