"""What any program needs: git, processes, files, stored results, errors, the console and templates."""
