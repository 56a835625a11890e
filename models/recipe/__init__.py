"""How the shipped model is made: `python -m models.recipe ../shared`."""
