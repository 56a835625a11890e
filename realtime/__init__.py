"""Count vehicles by type from a traffic camera or a recording."""
