"""One file for each learner. Nothing else names them: `learning` imports all that is here."""
