sources += files('analyze.c', 'lists.c', 'partial.c', 'read.c', 'read_rows.c', 'result.c', 'write.c')
