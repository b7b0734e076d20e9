"""Reading a shell script as the commands that it would run. Pure."""
