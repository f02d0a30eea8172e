sources += files('database.c', 'events.c', 'intervals.c', 'lookup.c', 'module.c', 'plan.c', 'rows.c')
