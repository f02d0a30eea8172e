sources += files(
  'condition.c',
  'control.c',
  'flight.c',
  'snapshot_dir.c',
  'snapshots.c',
  'watch.c',
)
