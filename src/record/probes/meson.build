sources += files('fetch.c', 'probes.c', 'program.c', 'returns.c')
