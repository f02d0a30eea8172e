sources += files('classes.c', 'collector.c', 'globs.c', 'inbox.c', 'processes.c', 'switchboards.c')
