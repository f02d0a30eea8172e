sources += files('inflow.c', 'pipe.c', 'sorter.c')
