tracer_shared_sources = files('consumer.c', 'declarations.c', 'globs.c', 'request.c')
sources += tracer_shared_sources + files('traces.c')
