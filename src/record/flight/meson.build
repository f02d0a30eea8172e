sources += files(
  'buffer.c',
  'condition.c',
  'control.c',
  
  'snapshot_dir.c',
  'snapshots.c',
  'watch.c',
)
