"""team.db: what people gave or did. It cannot be rebuilt, so it only changes through migrations."""
