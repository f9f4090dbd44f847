"""Running commands on a checkout: their environment, the place where a check runs, and what it reports."""
