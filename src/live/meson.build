sources += files('inputs.c', 'interrupt.c', 'pending.c', 'pipes.c')
sources += files('local.c', 'producer.c', 'ssh.c')
