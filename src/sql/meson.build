sources += files(
  'database.c',
  'events.c',
  'export.c',
  'intervals.c',
  'lookup.c',
  'module.c',
  'plan.c',
  'statement.c',
)
