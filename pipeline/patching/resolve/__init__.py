"""All that reads code: the guard on git's clean results, and ranked choices where git stops."""
