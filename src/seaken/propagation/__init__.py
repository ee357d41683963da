"""Radio physics: ITU-R P.2001, the parabolic equation and the link budget."""
