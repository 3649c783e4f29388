"""Making a checkout runnable: its own dependencies, its build, and the cache of builds."""
