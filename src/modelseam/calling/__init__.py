"""Makes calls: what to try next, the drivers that do it, the transport and the ledger."""
