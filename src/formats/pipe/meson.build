sources += files('pipe.c', 'reader.c', 'sorter.c')
