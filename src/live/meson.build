sources += files('inputs.c', 'interrupt.c', 'pending.c', 'pipes.c')
