sources += files('folder_sink.c', 'journal.c', 'packer.c', 'pipe_sink.c')
