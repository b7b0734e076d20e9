"""What any program needs: files, locks, threads, errors, and the way to the daemon."""
