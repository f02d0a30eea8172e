sources += files('answer.c', 'inputs.c', 'locator.c', 'output.c')
subdir('public')
