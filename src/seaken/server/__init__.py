"""`seaken serve`: recording, the live audit and the web application in one process."""
