"""The main job: keeping the rules of running sessions current, and guarding them."""
