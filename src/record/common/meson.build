sources += files('host.c', 'options.c')
