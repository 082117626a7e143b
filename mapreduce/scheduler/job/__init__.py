"""One job inside the scheduler. Start at `scheduled`, which draws on the rest."""
