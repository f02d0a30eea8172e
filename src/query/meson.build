sources += files('compare.c', 'event_counts.c', 'expression.c', 'filter.c', 'pass.c', 'window.c')
