"""Pictures of results: contact sheets, plots, match regions and annotated video."""
