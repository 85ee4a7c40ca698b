"""The choice of P_size and K_ECM."""
