"""Our Bambi families, their forms of response, and their default priors."""
