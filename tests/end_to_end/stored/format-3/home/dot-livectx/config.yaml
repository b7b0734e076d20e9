memory:
  semantic: false
node: desk
projects:
- id: shop
  path: @ROOT@/shop
qdrant:
  url: http://127.0.0.1:@PORT@
refresh:
  change_aggregation_window_seconds: 0.5
  debounce_seconds: 0.05
  max_refresh_rate_per_minute: 1000
  min_refresh_interval_seconds: 0
