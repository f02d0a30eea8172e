sources += files(
  'collector.c',
  'figures.c',
  'history.c',
  'tables.c',
  'top.c',
)
