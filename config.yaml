# The configuration that `make run` uses, with this checkout as the livectx home.
# Every key is optional, and docs/configuration.md lists them all.

projects:
  - path: .                    # relative to this file
    output: data/context.md    # the whole rule set as one file, relative to the project

refresh:
  debounce_seconds: 2
  change_aggregation_window_seconds: 3
  min_refresh_interval_seconds: 5
  max_refresh_rate_per_minute: 10

# mqtt:
#   url: mqtt://localhost:1883
