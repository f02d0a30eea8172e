sources += files('inputs.c', 'interrupt.c', 'parts.c', 'pipes.c')
sources += files('local.c', 'producer.c', 'ssh.c')
