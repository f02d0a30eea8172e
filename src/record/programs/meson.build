sources += files('classes.c', 'collector.c', 'globs.c', 'inbox.c', 'members.c', 'switchboards.c')
